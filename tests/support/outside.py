import pytest

from benchmarks.accuracy import RECORDINGS

needs_recordings = pytest.mark.skipif(
    not (RECORDINGS / "index.csv").exists(),
    reason="the public recordings are other people's data; point GPUWARDEN_RECORDINGS at them",
)

FIELD = RECORDINGS.parent / "field"
needs_field = pytest.mark.skipif(
    not FIELD.exists(), reason="no field/ folder lies beside the recordings"
)
