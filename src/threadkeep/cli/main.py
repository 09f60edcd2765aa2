"""Registers the commands. Each imports its slow dependencies only when it runs."""

import typer

from threadkeep.cli import conversations, erasure, export, import_chats, keys, redaction, reports, settings
from threadkeep.cli.bootstrap import bootstrap
from threadkeep.cli.dev import dev
from threadkeep.cli.doctor.command import doctor
from threadkeep.cli.migrate import migrate

app = typer.Typer(
    help="A multi-tenant, auditable store for the conversations of LLM agents.",
    no_args_is_help=True,
    add_completion=False,
    # Local variables hold keys and transcripts.
    pretty_exceptions_show_locals=False,
)
app.command()(dev)
app.command()(bootstrap)
app.command()(doctor)
app.command()(migrate)
app.command("list")(conversations.list_conversations)
app.command("show")(conversations.show_conversation)
app.command("search")(conversations.run_search)
app.command("import")(import_chats.import_chats)
app.command("export")(export.export_user)
app.command("audit")(reports.list_audit_records)
app.command("usage")(reports.show_usage)
app.command("redact")(redaction.redact_texts)
app.command()(redaction.redact_stored)
app.add_typer(keys.app, name="keys")
app.add_typer(settings.app, name="settings")
app.add_typer(erasure.app, name="erase")

if __name__ == "__main__":
    app(prog_name="threadkeep")
