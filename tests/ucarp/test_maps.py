import io
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.quiver import Quiver

from deap_transfer import ucarp
from deap_transfer.errors import InputError
from deap_transfer.plotting import plot_routes


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def block(size, epsg):
    """A one-way ring at 60 degrees north, where a degree east is half a degree north."""
    places = {1: (24, 60 - size), 2: (24 + size, 60), 3: (24, 60 + size)}
    edges = [ucarp.Edge(node, node % 3 + 1, 1, 1, one_way=True) for node in places]
    options = {"depot": 1, "capacity": 5, "vehicles": 1, "coordinates": places, "epsg": epsg}
    return ucarp.Instance.from_edges(edges, **options)


@pytest.mark.parametrize(
    ("size", "epsg", "aspect"), [(1, 4326, 2), (0.01, None, 2), (1, None, 1), (0.01, 3067, 1)]
)
def test_longitude_and_latitude_keep_true_proportions(size, epsg, aspect):
    assert plot_routes(block(size, epsg)).get_aspect() == pytest.approx(aspect)


def test_arrows_point_the_way_of_one_way_streets_and_of_routes():
    ring = block(1, 4326)
    for routes in (None, ucarp.simulate(ring, "CFH", ring.sample(1))):
        [arrows] = [
            each for each in plot_routes(ring, routes).collections if isinstance(each, Quiver)
        ]
        assert np.sign([arrows.U, arrows.V]).T.tolist() == [[1, 1], [-1, 1], [0, -1]]
        assert arrows.V[0] / arrows.U[0] == pytest.approx(2)


def test_twenty_vehicles_each_have_a_colour_and_a_number():
    town = ucarp.generate_town(100, 20)
    routes = ucarp.simulate(town, "ps1", town.sample(1))
    ax = plot_routes(town, routes)
    colours = {tuple(lines.get_color()[0]) for lines in ax.collections if lines.get_zorder() == 3}
    assert len(colours) == 20
    assert [text.get_text() for text in ax.texts] == [str(number) for number in range(1, 21)]
    one = plot_routes(town, routes, vehicles=[7]).get_legend().get_texts()[0]
    assert one.get_text() == f"vehicle 7: {routes[6].cost:,.1f}"
    with pytest.raises(InputError, match="vehicle 21"):
        plot_routes(town, routes, vehicles=[21])


def test_a_control_character_in_a_name_gives_a_valid_svg():
    image = io.StringIO()
    ring = replace(block(1, None), name="a\x01b", nodes=("\x1b", 2, 3))
    with plt.rc_context({"svg.fonttype": "none"}):
        plot_routes(ring).figure.savefig(image, format="svg")
    assert "a b" in "".join(ElementTree.fromstring(image.getvalue()).itertext())
