"""The tuned constants of a baseline. A deviation is in standard deviations of a channel, given the others."""

from offbeat.settings import SettingsGroup, setting


class BaselineSettings(SettingsGroup):
    most_clusters: int = setting(24, 1, 256, "A history is divided into at most this many clusters of rows.")
    cluster_rows: int = setting(12, 3, 100_000, "The fewest rows of a cluster.")
    split_gain: float = setting(0.1, 0, 100, "A cluster is split if each row's log-likelihood gains this much.")
    least_spread: float = setting(0.5, 0.001, 100, "A cluster's least spread, in units of the channel's noise.")
    ridge: float = setting(0.1, 0.001, 100, "In those units: the noise that no other channel can explain.")
    few_visits: float = setting(4.0, 0, 1e6, "A cluster seen in so few blocks of rows says little of slow channels.")
    swing_share: float = setting(0.25, 0, 100, "Without modes, each cluster gains this share of the whole covariance.")
    glitch_noise: float = setting(100.0, 1, 1e9, "A glitch in a history lies this many times the noise out...")
    glitch_ranges: float = setting(10.0, 0, 1e9, "...and this many of the channel's ranges.")
    extrapolation: float = setting(4.5, 0, 1e6, "In a cluster's spreads: how far other channels move the expectation.")
    steady_spread: float = setting(1.3, 0, 100, "A channel within this many times its noise needs no calendar.")

    jump_rows: int = setting(4, 2, 10_000, "A change of mode moves the median of this many rows...")
    jump_size: float = setting(10.0, 1, 1e6, "...by this many times its usual move...")
    jump_channels: float = setting(0.25, 0, 1, "...in this share of the channels.")
    mode_share: float = setting(0.85, 0, 1, "Modes must explain this share of those channels' variance.")
    schedule_share: float = setting(0.4, 0, 1, "A change that this share of days have at the same time is scheduled.")
    settling_rows: int = setting(128, 0, 100_000, "For this long around a change of mode, shapes raise no alarm.")

    drift_blocks: int = setting(8, 2, 1000, "Healthy drift is measured on this many blocks of held-back rows.")
    drift_margin: float = setting(0.3, 0, 100, "In spreads: drift up to this is taken for noise.")
    drift_factor_low: float = setting(2.0, 0, 1000, "The rest widens a channel, times this plus its own size.")
    drift_rows: int = setting(2048, 0, 2**24, "The factor also gains this over the history's rows.")
    drift_factor_high: float = setting(8.0, 0, 1000, "That factor grows no further than this.")

    caution: float = setting(50.0, 0, 1e6, "All limits grow by this times the share of held-back rows that alarm.")
    flag_share: float = setting(0.02, 0, 1, "Flags do not count in that while they change in fewer rows than this.")
    tail_power: float = setting(3.0, 0, 10, "Limits also grow by this power of the largest deviations...")
    normal_spike: float = setting(4.4, 0.1, 1e6, "...over this, which Gaussian noise reaches.")

    row_limit: float = setting(9.0, 1, 1e6, "The least deviation that alarms in a single row.")
    lasting_limit: float = setting(2.5, 0.1, 1e6, "The least that alarms however long it lasts.")
    noise_limit: float = setting(2.0, 0.1, 1e6, "The least mean size of the deviations' swings that alarms.")
    record_margin: float = setting(1.6, 1, 1000, "An alarm must also exceed the healthy records by this factor.")
    held_back_margin: float = setting(1.3, 0, 1000, "And those of held-back rows by this.")
    changing_margin: float = setting(3.0, 1, 1000, "What changes of mode add to a limit counts this many times.")
    largest_deviation: float = setting(12.0, 1, 1e6, "The most that a row counts in a healthy record.")
    away_share: float = setting(0.6, 0, 1, "From this share of its limit, a channel's expectation is the baseline's.")
    stuck_rows: int = setting(12, 2, 1_000_000, "A channel is stuck, or missing, after this many rows...")
    stuck_factor: float = setting(3.0, 1, 1000, "...and this many times its longest such run in the history.")
    holding_share: float = setting(0.05, 0, 1, "A channel with this share of its rows in such runs is never stuck.")

    rolling_rows: int = setting(8192, 64, 2**24, "Without a fit, how far back relations are learned.")
    rolling_age: int = setting(1024, 64, 2**24, "A relation raises no alarm until it has held for this many rows.")
    related_share: float = setting(0.9, 0, 1, "And only in channels of whose variance they explain this share.")
    rolling_limit: float = setting(7.0, 0.1, 1e6, "The least average deviation from them that alarms.")
