import itertools
import math

import pytest

from tests.formats.examples import MULTI2SIM
from tests.view.web.cycles import (
    MARKUP,
    RING,
    at,
    cycle_of,
    failures,
    figure,
    references,
    sql,
    written,
)
from warplens.view.web.network import placing
from warplens.view.web.network.topology import Link, Network, Topology


@references("x86_ring_net", "x86_evg_matmul")
@pytest.mark.slow
def test_the_topology_of_an_import_joins_its_modules(viewer, imported, name):
    trace = imported(name)
    tab = viewer(trace, view="network")
    nodes = tab.data("topology", "nodes")
    heights = dict(zip(nodes["node"], nodes["y"], strict=True))
    modules = sql(trace, "SELECT level, unit FROM units WHERE level > 0 ORDER BY 1")
    assert [heights[unit] for _, unit in modules] == sorted(heights[unit] for _, unit in modules)
    assert len(set(zip(nodes["x"], nodes["y"], strict=True))) == len(heights)
    [(links, implied)] = sql(
        trace,
        """SELECT (SELECT count(*) FROM network_links), count(upper_network) + count(lower_network)
        FROM units""",
    )
    assert len(tab.data("topology", "links")["link"]) == (links or implied)
    assert ("--net-config" in tab.text(".topology")) == (not links)
    table = (
        "packet_hops" if links else "(FROM memory_steps JOIN units USING (unit) WHERE level > 0)"
    )
    [(held,)] = sql(trace, f"SELECT count(*) FROM {table} WHERE {at(cycle_of(tab))}")
    assert sum(map(int, tab.data("topology", "held")["count"])) == held


def test_links_buffers_and_messages_agree_with_sql(viewer, imported):
    trace = imported(RING)
    [(cycle,)] = sql(
        trace,
        """SELECT cycle FROM packet_waits WHERE reason != 'reassembly'
        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1""",
    )
    tab = viewer(trace, view="network", cycle=cycle)
    for over, length in ("100", 100), ("1", 1), ("all", cycle + 1):
        links = tab.go(use_over=over).data("topology", "links")
        busy = sql(
            trace,
            """SELECT link, count(*) / ? FROM link_transfers
            JOIN range(?, ?) t(c) ON begin_cycle <= c AND c < end_cycle GROUP BY 1""",
            *(length, cycle + 1 - length, cycle + 1),
        )
        shares = {link: s for link, s in zip(links["link"], links["share"], strict=True) if s}
        assert shares == pytest.approx(dict(busy))

    assert sorted(
        (row[0], int(row[1]), figure(row[3])) for row in tab.table(".messages tr")[1:]
    ) == sql(trace, f"SELECT network, message, bytes FROM messages WHERE {at(cycle)} ORDER BY ALL")
    assert sorted((row[1], figure(row[3])) for row in tab.table(".buffers tr")[1:]) == sql(
        trace,
        f"""SELECT buffer, sum(bytes) FROM (FROM packet_hops WHERE {at(cycle)})
        JOIN packets USING (network, message, packet)
        GROUP BY network, node, buffer ORDER BY ALL""",
    )
    [(waits,)] = sql(
        trace,
        "SELECT count(*) FROM packet_waits WHERE reason != 'reassembly' AND cycle <= ?",
        cycle,
    )
    assert sum(figure(row[2]) for row in tab.table(".waits tr")[1:]) == waits


@pytest.mark.slow
def test_a_message_has_its_route_and_a_node_its_buffers(viewer, imported):
    trace = imported(RING)
    [(message, cycle)] = sql(
        trace,
        """SELECT message, min(begin_cycle) FROM packet_hops WHERE network = 'net0'
        GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1""",
    )
    tab = viewer(trace, view="network", cycle=cycle)
    tab.click(f".messages tr[data-when='?network=net0&message={message}']")
    hops = sql(
        trace,
        """SELECT begin_cycle, buffer, node FROM packet_hops WHERE network = 'net0' AND message = ?
        ORDER BY 1""",
        message,
    )
    assert [(figure(row[1]), row[3]) for row in tab.table(".route tr")[1:]] == [h[:2] for h in hops]
    assert len(tab.data("topology", "route")["x0"]) == len({node for *_, node in hops}) - 1

    nodes = tab.data("topology", "nodes")
    switch = nodes["label"].index("sw1")
    tab.tap("topology", nodes["x"][switch], nodes["y"][switch])
    assert sorted((row[1], figure(row[4])) for row in tab.table(".buffers tr")[1:]) == sql(
        trace, "SELECT buffer, bytes FROM network_buffers WHERE node = 'sw1' ORDER BY 1"
    )


@pytest.mark.slow
def test_our_models_crossbar_has_the_sampled_use_of_its_ports(viewer, simulated):
    [(cycle,)] = sql(
        simulated,
        "SELECT min(begin_cycle) FROM memory_steps WHERE launch = 0 AND step = 'reply_network'",
    )
    tab = viewer(simulated, view="network", cycle=cycle)
    links = tab.data("topology", "links")
    sampled = sql(
        simulated,
        """SELECT series || ' ' || unit, value FROM samples
        WHERE launch = 0 AND series IN ('network_requests', 'network_replies', 'l2_utilization')
            AND cycle = (SELECT min(cycle) FROM samples WHERE launch = 0 AND cycle > ?)""",
        cycle_of(tab),
    )
    assert sampled
    shares = {link: s for link, s in zip(links["link"], links["share"], strict=True) if s}
    assert shares == pytest.approx(dict(sampled))
    replies = [
        (int(a), s.lower(), t) for a, kind, s, t, _ in tab.table(".messages tr") if kind == "reply"
    ]
    assert replies == sql(
        simulated,
        f"""SELECT access, unit, 'core 0' FROM memory_steps
        WHERE launch = 0 AND step = 'reply_network' AND {at(cycle)} ORDER BY 1""",
    )


def test_markup_in_a_nodes_name_stays_text(viewer, tmp_path):
    text = MULTI2SIM.replace('"bus"', f'"{MARKUP}"').replace('"up"', f'"{MARKUP}"')
    tab = viewer(written(tmp_path, text), view="network", cycle=3, network=MARKUP, message=0)
    assert tab.text("[data-part=route] h2") == f"Message 0 of {MARKUP}"
    assert tab.table(".messages tr")[1][5] == "link busy"
    nodes = tab.data("topology", "nodes")
    switch = nodes["node"].index(f"{MARKUP}: sw")
    assert MARKUP in tab.hover("topology", nodes["x"][switch] + 30, nodes["y"][switch])
    assert tab.page.locator("main img").count() == 0


@pytest.mark.slow
def test_odd_states_still_show_a_page(simulated, tmp_path):
    states = [
        {"cycle": 2**62, "use_over": "never", "skip_messages": 2**62},
        {"cycle": 0, "node": "nowhere", "network": "bus", "message": -1},
        {"cycle": 4, "node": "l1", "network": "bus", "message": 0, "use_over": "all"},
        {"node": "crossbar", "launch": 1},
    ]
    for trace in simulated, written(tmp_path):
        assert list(failures(trace, "network", states)) == []


def placed(count, pairs):
    switches = [f"s{index}" for index in range(count)]
    links = [Link("net", "", switches[a], switches[b]) for a, b in pairs]
    places = placing.place(Topology({"net": Network(switches=switches)}, links))
    return [places[switch] for switch in switches]


@pytest.mark.parametrize("count", [3, 8, 17, 300])
def test_a_ring_goes_round_once(count):
    points = [each[:2] for each in placed(count, [(n, (n + 1) % count) for n in range(count)])]
    x, y = (sum(each) / count for each in zip(*points, strict=True))
    angles = [math.atan2(b - y, a - x) for a, b in [*points, points[0]]]
    turns = [math.remainder(b - a, math.tau) for a, b in itertools.pairwise(angles)]
    assert abs(sum(turns)) == pytest.approx(math.tau)
    assert len({turn > 0 for turn in turns}) == 1


@pytest.mark.parametrize(
    ("count", "pairs"),
    [
        (16, [(n, n + 4) for n in range(12)] + [(n, n + 1) for n in range(16) if n % 4 < 3]),
        (7, [((n - 1) // 2, n) for n in range(1, 7)]),
        (5, [(n, n + 1) for n in range(4)]),
        (2, [(0, 1)]),
        (4, []),
    ],
    ids=["mesh", "tree", "line", "pair", "unlinked"],
)
def test_switches_do_not_cover_each_other(count, pairs):
    for a, b in itertools.combinations(placed(count, pairs), 2):
        assert abs(a.x - b.x) >= a.room > 0.04 or abs(a.y - b.y) > 22
