"""`offbeat evaluate`."""

from typing import Annotated, Literal

import typer

from offbeat.cli import options
from offbeat.errors import InputError


def evaluate(
    folder: Annotated[str, typer.Argument(help="Labelled files, with an index.csv or TSB-AD's file names.")],
    protocol: Annotated[
        Literal["zero-shot", "history", "causal"] | None,
        typer.Option(help="Default: zero-shot, or history for a detector that needs fitting."),
    ] = None,
    suite: Annotated[str | None, typer.Option(help="Only this suite, such as univariate.")] = None,
    model: Annotated[
        str | None, typer.Option(metavar="DIR", help="A model folder; {fold} stands for each file's fold in the index.")
    ] = None,
    detector: options.DetectorName = "dada",
    preset: options.Preset = "default",
    settings: options.Settings = None,
    feedback: Annotated[
        bool, typer.Option("--feedback", help="Also count pages as if each got its true verdict. Implies causal.")
    ] = False,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write each file's figures (.csv, .parquet).")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Measure a detector on labelled files, per source and overall, beside chance."""
    import pandas as pd

    from offbeat.cli.terminal import counting, print_table
    from offbeat.data import storage
    from offbeat.data.writer import TABLE_SUFFIXES, check_destination, write_table
    from offbeat.detectors.contract import Detector
    from offbeat.detectors.registry import create, load
    from offbeat.pipeline import evaluate as evaluation

    if model and (settings or detector != "dada" or preset != "default"):
        raise InputError("A model folder brings its own detector and settings. Give --model or those, not both.")
    if feedback and (protocol := protocol or "causal") != "causal":
        raise InputError("Feedback acts on live pages. Use --feedback with --protocol causal.")
    changes = options.parse_settings(settings)

    def make(case: evaluation.Case) -> Detector:
        return load(model.replace("{fold}", case.fold)) if model else create(detector, preset, **changes)

    if not (cases := list(evaluation.read_cases(folder, suite))):
        raise InputError(f"There are no labelled files in {storage.shown(folder)}. Check the path, and --suite.")
    protocol = protocol or ("history" if make(cases[0]).calibration is None else "zero-shot")
    if out:
        inputs = [storage.join(folder, name) for name in (evaluation.INDEX, *(case.file for case in cases))]
        check_destination(out, inputs, TABLE_SUFFIXES)
    measured = evaluation.evaluate(cases, make, protocol, feedback)
    records = pd.DataFrame(counting(measured, len(cases), f"Measuring {protocol}"))
    if out:
        write_table(records, out)
    if as_json:
        print(evaluation.summarise_all(records).to_json(orient="records"))
        return
    summary, paging = evaluation.summarise(records), evaluation.summarise_paging(records)
    print_table(summary.to_dict("records"))
    if len(paging):
        print()
        print_table(paging.to_dict("records"))
