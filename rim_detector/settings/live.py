"""Settings that only the nodes use."""

from dataclasses import dataclass

from rim_detector.settings.declare import setting


@dataclass(frozen=True)
class LiveSettings:
    model: str = setting("", "File from `rim-detector calibrate`. Empty: calibrate live.")
    persist: bool = setting(True, "Keep the learned model and confirmed RIMs across restarts.")
    state_dir: str = setting("", "Holds a folder per robot. Empty: `$ROS_HOME/rim_detector`.")
    cpu_budget: float = setting(
        0.05, "Share of one core beyond which the worker skips searches.", range=(0.001, 1)
    )
    timeout: float = setting(
        5.0, "Silence on `rim/observations` after which the state is waiting.", "s", (1, 3600)
    )
    report_duration: float = setting(
        600.0, "Motion that `rim/write_report` charts, within 64 MiB.", "s", (30, 86400)
    )
    evidence_size: float = setting(
        0.0, "Disk space for the evidence that `fleet` reads. 0 keeps none.", "MB", (0, 1e6)
    )
    candidates: bool = setting(False, "Also publish unconfirmed RIMs on `rim/regions`.")
