import pytest

import mapside


def test_replication_and_the_node_cache(cluster, spark, hdfs, names):
    found = mapside.experiment(
        ["replication", "node-cache"],
        output="a.html",
        scale=0.02,
        rounds=1,
        shared_dir=hdfs,
        **spark,
    )
    fullest = {run["replicas"]: run["on_the_fullest_node_pct"] for run in found.runs[:3]}
    assert fullest[1] > fullest[3] == pytest.approx(100 / 3)
    copies = {(run["copy"], run["waves"]): run["copies"] for run in found.runs[3:]}
    assert (copies["for each node", 16], copies["for each task", 16]) == (2, 16 * cluster.slots)
    assert names(hdfs) == []


def test_the_sort_that_goes_wrong(free_cores):
    found = mapside.experiment("sort", output="a.html", scale=0.2, test_cluster=True)
    runs = {run["way"]: run for run in found.runs}
    assert runs["a straggler, no backups"]["backups_and_reruns"] == 0
    assert runs["a straggler, no backups"]["job_s"] > 10  # it cannot end before the pause does
    assert runs["a straggler, with backups"]["backups_and_reruns"] > 0
