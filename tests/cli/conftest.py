import json

import pytest


@pytest.fixture
def replay(gpuwarden, tmp_path):
    def run(content, *flags):
        file = tmp_path / "gpu.log"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return gpuwarden("replay", file, *flags)

    return run


@pytest.fixture
def replay_json(replay):
    def run(content, *flags):
        result = replay(content, "-o", "json", *flags)
        assert result.code == 0, result.err
        return json.loads(result.out)

    return run
