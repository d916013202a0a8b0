"""The tuned constants of the event tracker."""

from offbeat.settings import SettingsGroup, setting


class TrackerSettings(SettingsGroup):
    join_seconds: float = setting(1800.0, 0, 1e9, "Departures this close together are one event.")
    join_least_steps: int = setting(2, 1, 100_000, "That span covers at least this many steps.")
    join_most_steps: int = setting(128, 1, 100_000, "And at most this many.")
    join_untimed_rows: int = setting(32, 1, 100_000, "The same without timestamps.")
    echo_rows: int = setting(64, 0, 100_000, "A window stays unusual for this long around a departure.")
    onset_evidence: float = setting(8.0, 0, 1e6, "The log-likelihood ratio from which rows are a departure.")
    onset_reset: float = setting(2.0, 0.01, 1e6, "A CUSUM starts again once it has fallen by this much.")
    least_away: float = setting(0.25, 0.01, 100, "A row is still away at half its event's level, but at least this.")
    most_away: float = setting(1.3, 0.01, 100, "And at most this.")
    back: float = setting(1.0, 0.01, 1e6, "Values are back once their shortfall from that adds up to this.")
    over: float = setting(2.7, 0.01, 1e6, "The event is over once it adds up to this.")
    dwarfing: float = setting(4.0, 1, 1e6, "Beside a departure this many times its size, a smaller one is an echo.")
    typical_jump: float = setting(1.0, 0, 1e6, "An onset is abrupt if its first row moves by this many bands.")
    level_rows: float = setting(16.0, 1, 100_000, "The span of an event's level, and of a channel's roughness.")
    jump_bands: float = setting(3.0, 0, 1e6, "During an event, a jump of this many bands is a new departure.")
    jump_roughness: float = setting(8.0, 0, 1e6, "If it is also this many of the channel's recent steps.")
    spike_rows: int = setting(3, 1, 100_000, "An event of up to this many rows is a spike.")
    drift_growth: float = setting(2.0, 1, 1e6, "An event that began gently and grew this many times is a drift.")
    stuck_rows: int = setting(4, 2, 100_000, "A channel that stays the same for twice its record, and this, is stuck.")
    named_share: float = setting(0.3, 0, 1, "A channel is named if it has this share of the first one's blame.")
    blame_floor: float = setting(0.5, 0, 1e6, "Added to a channel's evidence in its blame.")
    blame_power: float = setting(0.5, 0, 4, "Blame grows with this power of the deviation.")
    sensor_score: float = setting(2.0, 1.001, 1e6, "The score of a stuck or missing sensor that a baseline finds.")
    major: float = setting(2.0, 1, 1e6, "The score from which an event is major.")
    critical: float = setting(4.0, 1, 1e6, "The score from which it is critical.")
