"""Studies: every combination of some scenario keys, over many seeds."""

from abm.study.running import RunsFailed, StudyResult, read_study, sweep

__all__ = ["RunsFailed", "StudyResult", "read_study", "sweep"]
