"""A workspace is on disk, within a limit, and output takes none of the sandbox's memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lockedroom import Sandbox, SandboxError
from lockedroom.runtime.docker.policy import LABEL
from tests.support.helpers import eventually

pytestmark = pytest.mark.slow


def test_workspace_may_be_larger_than_memory_and_goes_with_the_sandbox(api, cache, folder):
    with Sandbox(workspace=folder, memory="96m") as box:
        result = box.run("head -c 200M /dev/zero >big && stat -c %U big .; rm big")
        assert (result.stdout, result.notes) == ("nobody\nnobody\n", ())
        labels = [f"{LABEL}={path.name}" for path in cache.glob("runs/engine-*/*")]
        (container,) = api.containers(filters={"label": labels})
        mounts = api.inspect_container(container)["Mounts"]
        (name,) = (each["Name"] for each in mounts if each["Destination"] == "/workspace")
    eventually(lambda: name not in str(api.volumes()))


@pytest.mark.parametrize(
    "write",
    [
        "head -c 1M /dev/zero >$n",
        "exec {fd}>$n; rm $n; head -c 1M /dev/zero >&$fd",
        "mkdir d$n; head -c 1M /dev/zero >d$n/f; chmod 0 d$n",
    ],
    ids=["many files", "deleted files", "closed folders"],
)
def test_writer_is_ended_at_the_limit(folder, write):
    with Sandbox(workspace=folder, disk="16m") as box:
        result = box.run(f"for n in $(seq 300); do {write}; sleep 0.01; done; echo all")
        assert "all" not in result.stdout and "limit of 16 MB" in " ".join(result.notes)
        assert box.run("chmod -R u+rwx .; rm -rf [0-9]* d[0-9]*; echo ok").stdout == "ok\n"


def test_one_file_cannot_pass_the_limit(folder):
    with Sandbox(workspace=folder, scratch="16m") as box:
        assert box.run("fallocate -l 1G big || truncate -s 1G big").exit_code != 0


def test_sixteen_large_outputs_at_once(folder):
    # Each waits for all the others to have written, so that none has ended yet.
    script = (
        "head -c 15M /dev/zero; touch /tmp/$0; until set /tmp/n*; (($# == 16)); do sleep .1; done"
    )
    with Sandbox(folder, memory="256m", timeout=120) as box, ThreadPoolExecutor(16) as pool:
        results = pool.map(lambda n: box.exec(["bash", "-c", script, f"n{n}"]), range(16))
        assert [(r.exit_code, len(r.stdout)) for r in results] == [(0, 15 << 20)] * 16


def test_death_from_lack_of_memory_says_so(folder, request):
    if request.config.getoption("engine") == "podman":
        pytest.skip("Podman sends no event for a lack of memory")
    failure = pytest.raises(SandboxError, match=r"32 MB of memory\. Raise --memory")
    with Sandbox(folder, memory="32m", scratch="1g") as box, failure:
        for _ in range(20):
            box.run("cat /dev/zero >>/tmp/full")
