"""The office robot's noises, and what counts as finding each of its faults."""

NOISES = ("independent", "correlated", "alternating", "heavy_tailed", "drifting", "realistic")
CAUSES = {
    "slippery": ("x", "y"),
    "corridor": ("x", "y"),
    "left_turn": ("cmd_wz",),
    "low_battery": ("battery_voltage",),
}


def in_time(trial, fault):
    """Whether it was confirmed by the end of the second pass, if there was one."""
    rim, spans = trial.match(fault).finding, trial.run.spans(fault)
    return bool(rim) and (len(spans) < 2 or rim.confirmed_at <= spans[1][1])
