"""Ray Data settings that all of Offbeat's datasets share."""

import ray.data

TASK_CPUS = 0.25
"""What a data task reserves. A whole CPU would wait for ever beside workers that hold the rest of a small machine."""


def numbers(values: range, ordered: bool = True) -> ray.data.Dataset:
    """A dataset with one block for each number, in the column `id`."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.execution_options.preserve_order = ordered
    return ray.data.from_items([{"id": value} for value in values], override_num_blocks=len(values))
