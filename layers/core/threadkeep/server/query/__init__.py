"""The search DSL allow-list: compiles a caller's query, accepting only known clauses and public fields."""
