"""Runs the examples of README.md and docs/*.md. Each page runs in order, with a new runner and an empty directory.

Variables. $THREADKEEP_URL (or $URL), $THREADKEEP_API_KEY (or $API_KEY: the demo key), $OPERATOR_KEY and $AUDITOR_KEY
are set, and http://127.0.0.1:9280 stands for the runner. All the blocks of a page share one environment.

```http
    A request line with a path, any headers, a blank line, any body. It carries the demo key unless it has an
    Authorization header, and must return 200, or the status on the fence, as in ```http 409. $NAME is filled in.
    A response's top-level `…_id` and `next_cursor` become variables: $CONVERSATION_ID, $INTERACTION_ID, $NEXT_CURSOR.
```json
    Next after an http block, under the same heading, it is the response. Each of its keys must exist, with a value
    of the same type; booleans must be equal. An array may show only its first items, and `[]` means empty. "…" matches
    anything, and "$NAME" does too and sets that variable. Any other json block is left alone.
```sh
    Run by bash, which stops at the first failure, curl's error statuses included. A block that installs, builds, starts
    or deploys something (make, pip, git, sam, aws, python -m, `threadkeep dev` or `bootstrap`) is not run.
```python
    Run in one namespace for the page.

`no-run` on a fence, as in ```sh no-run, is for any other block that needs what a test does not have. It does not show
when the page is rendered. Run or not, a block must name real commands, options, make targets, template parameters,
extras, imports and routes. A block inside an HTML comment is run too, for set-up that readers have of their own.
"""

import os
from contextlib import chdir, contextmanager

import pytest

from tests.docs.blocks import parse_examples
from tests.docs.example_runner import ExampleRunner, is_runnable
from tests.docs.static_checks import CHECKS, ROOT

PAGES = [
    page for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))] if parse_examples(page.read_text())
]


@contextmanager
def annotate_errors(page, block):
    try:
        yield
    except BaseException as error:
        error.add_note(f"in the example at {page.relative_to(ROOT)}:{block.line}\n{block.text}")
        raise


@pytest.fixture
def temporary_working_directory(tmp_path):
    before = dict(os.environ)
    with chdir(tmp_path):
        yield
    os.environ.clear()
    os.environ.update(before)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_works(page, start_runner, temporary_working_directory):
    blocks = parse_examples(page.read_text())
    for block in blocks:
        with annotate_errors(page, block):
            CHECKS[block.language](block.text)
    if runnable := list(filter(is_runnable, blocks)):
        example_runner = ExampleRunner(start_runner(schedule_seconds=1))
        for block in runnable:
            with annotate_errors(page, block):
                example_runner.run(block)
