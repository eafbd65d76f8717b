"""Studies: every combination of some scenario keys, over many seeds."""

from abm.study.api import RunsFailed, StudyResult, read_study, run_study

__all__ = ["RunsFailed", "StudyResult", "read_study", "run_study"]
