"""`offbeat feedback`."""

from typing import Annotated, Literal

import typer

from offbeat.errors import InputError

TARGETS = {"expected": "an incident's id", "real": "an incident's id", "undo": "a feedback id", "export": "a file"}


def feedback(
    action: Annotated[
        Literal["incidents", "expected", "real", "window", "list", "undo", "export"],
        typer.Argument(
            metavar="ACTION",
            help="incidents; expected ID; real ID; window; list; undo ID; or export FILE, as labels for finetune.",
        ),
    ],
    target: Annotated[str | None, typer.Argument(metavar="[ID|FILE]")] = None,
    state: Annotated[
        str | None,
        typer.Option(envvar="OFFBEAT_STATE", help="That of serve or watch. Default: their file in this folder."),
    ] = None,
    note: Annotated[str, typer.Option(help="Why, for whoever reads it later.")] = "",
    start: Annotated[str | None, typer.Option(metavar="TIME", help="A window's start. Default: now.")] = None,
    end: Annotated[str | None, typer.Option(metavar="TIME", help="Its end. A date includes that day.")] = None,
    duration: Annotated[str | None, typer.Option(metavar="SPAN", help="Or its length, as in 30min.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Of its times and repeats. Default: UTC.")
    ] = None,
    repeat: Annotated[Literal["daily", "weekdays", "weekly", "monthly", "yearly"] | None, typer.Option()] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="When the repeats stop.")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="Only series with this label.")] = None,
    stream: Annotated[str | None, typer.Option(metavar="ID", help="Only this stream.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to list, the latest first.")] = 100,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say that a live incident was expected or real, or declare a time when nothing should page."""
    from offbeat.alarms.feedback_windows import Window
    from offbeat.cli import feedback as actions

    if (target is None) == (action in TARGETS):
        raise InputError(f"`offbeat feedback {action}` takes {TARGETS.get(action, 'only options')}.")
    if action != "window" and any((start, end, duration, timezone, repeat, until, label, stream)):
        raise InputError("Times, --label and --stream describe a window. Use them with `offbeat feedback window`.")
    state = actions.find_state(state)
    book, target = actions.open_book(state), target or ""
    match action:
        case "incidents":
            actions.print_incidents(book, limit, as_json)
        case "list":
            actions.print_feedback(book, limit, as_json)
        case "expected" | "real":
            actions.confirm("Stored", book.mark(target, action, note), as_json)
        case "window":
            labels = actions.parse_labels(label or [])
            window = Window.parse(start, end, duration, timezone or "UTC", repeat, until, labels, stream)
            actions.confirm("Stored", book.add_window(window, note), as_json)
        case "undo":
            actions.confirm("Undid", book.undo(target), as_json)
        case "export":
            actions.export(book, target, state)
