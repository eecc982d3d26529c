import os
import threading

import pytest

import cfsolve
from cfsolve.workers import local_workers
from tests.audit.portfolio import INPUTS, SPEC, contents
from tests.effort import effort


def test_another_process_answers_and_its_death_is_reported(explainer, table):
    parent, row, answers = os.getpid(), table.iloc[[0]], {}

    def work(explainer):
        if os.getpid() == parent:
            threading.Event().wait(0.05)
        return os.getpid(), explainer.explain(row).to_dict()

    def die(_):
        if os.getpid() != parent:
            os._exit(1)

    def tasks():
        while len(answers) < 2:
            yield work

    with (
        pytest.raises(cfsolve.CfsolveError, match="process died"),
        local_workers(explainer, 2) as pool,
    ):
        for pid, answer in pool.map(tasks()):
            answers[pid] = answer
        list(pool.map([die]))
    assert list(answers.values()) == [explainer.explain(row).to_dict()] * 2


def test_two_jobs_write_the_same_folder(audit, explainer, tmp_path):
    explainer.audit(by="sex", out=tmp_path, jobs=2)
    assert contents(tmp_path) == contents(audit.folder)


def test_a_model_that_cannot_travel(model, table, tmp_path):
    lock = threading.Lock()
    explainer = cfsolve.Explainer(
        lambda rows: lock and model.predict_proba(rows), table, {**SPEC, "inputs": INPUTS}
    )
    with pytest.raises(cfsolve.ModelError, match="one job"):
        explainer.audit(out=tmp_path, jobs=2)


def test_a_cluster_that_loses_a_worker_writes_the_same_folder(audit, explainer, tmp_path):
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    killed = []
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "5s"}),  # the wait for a dead worker
        dask.config.set({"distributed.worker.profile.enabled": False}),
        distributed.LocalCluster(n_workers=effort(1, 2), **local) as cluster,
        cluster.get_client() as client,
    ):
        pids = client.run(os.getpid)

        def kill(done, total):
            if done and not killed:  # the one that holds the model, and has batches under way
                held = client.has_what()
                killed.append(
                    next(pids[worker] for worker, keys in held.items() if "unpacked" in str(keys))
                )
                os.kill(killed[0], 9)

        address = cluster.scheduler_address
        explainer.audit(by="sex", out=tmp_path, scheduler=address, progress=kill)
    assert killed and contents(tmp_path) == contents(audit.folder)
