import numpy as np

from netwarden.batch import read_only
from netwarden.records import ENDED, FLOW, OPENED, REFUSED, TCP
from netwarden_report import totals


def flows(clients, asked=60, told=0, **more):
    found = np.zeros(len(clients), FLOW)
    usual = {"event": ENDED, "dest_lo": 1, "proto": TCP, "dest_port": 80}
    given = {"src_lo": clients, "bytes_toserver": asked, "bytes_toclient": told}
    for name, value in (usual | given | more).items():
        found[name] = value
    return read_only(found)


def summed(*batches):
    talkers, services = totals.new(), totals.new()
    for batch in batches:
        totals.add_ended(batch, talkers, services)
    return totals.largest(talkers), totals.largest(services)


def test_ended_flows_count_for_both_ends_and_a_closed_port_is_no_service():
    talkers, services = summed(
        flows([2, 2], 100, 1000), flows([2], event=OPENED), flows([3], dest_port=9, flags=REFUSED)
    )
    assert talkers.tolist() == [(0, 1, 2000, 260, 3), (0, 2, 200, 2000, 2), (0, 3, 60, 0, 1)]
    assert services.tolist() == [(TCP, 80, 2000, 200, 2)]
    assert totals.joined([services, services]).tolist() == [(TCP, 80, 4000, 400, 4)]


def test_a_flood_of_sources_pushes_no_large_talker_out():
    large = flows(range(2, 502), 5000)
    flood = (flows(np.arange(50_000) + 50_000 * part) for part in range(1, 9))
    talkers, _ = summed(large, *flood, large)
    assert talkers[0].tolist() == (0, 1, 0, 1000 * 5000 + 400_000 * 60, 401_000)
    assert sorted(talkers[1:501].tolist()) == [(0, host, 10_000, 0, 2) for host in range(2, 502)]
