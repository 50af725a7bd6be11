import copy
import doctest
import pickle
import shutil

import plotly.express as px
import plotly.graph_objects as go
import pytest
from support import REPOSITORY, case, recorded

import evalkit
from evalkit import plots
from evalkit.report import palette
from evalkit.report.cell_outputs import redact_output

OF_A_RUN = [
    plots.differences,
    plots.movement_by_risk,
    plots.movement_by_tag,
    plots.risk_by_tag,
    plots.flow,
    plots.slices,
    plots.quality_within_budget,
    plots.shadow_latency,
]


def one_case(outcome, name="a", tag="x", **parameters):
    sides = {"baseline": recorded({name: "P"}), "candidate": recorded({name: outcome})}
    return evalkit.evaluate({"cases": [case(name, tags=[tag])], **sides, **parameters})


@pytest.mark.parametrize("outcome", "PFE")
def test_every_plot_is_a_figure_that_draws_or_says_why_not(project, outcome):
    run = one_case(outcome)
    for plot in OF_A_RUN:
        figure = plot(run)
        assert isinstance(figure, go.Figure)
        assert figure.data or figure.layout.annotations[0].text


def test_a_figure_can_be_changed_and_copied(project):
    figure = plots.movement_by_tag(one_case("F")).update_layout(title_text="Mine", height=500)
    for same in (copy.deepcopy(figure), pickle.loads(pickle.dumps(figure)), go.Figure(figure)):
        assert same.to_dict() == figure.to_dict()
    assert plots.movement_by_tag(one_case("F")).layout.title.text is None


def test_a_redacted_run_is_drawn_redacted(project):
    private = {"name": "zqxid@example.invalid", "tag": "zqxtag@example.invalid"}
    assert "zqxid" in plots.movement_by_tag(one_case("F", **private)).to_json()
    run = one_case("F", **private, redact={"patterns": ["email"]})
    assert [plot.__name__ for plot in OF_A_RUN if "zqx" in plot(run).to_json()] == []


def test_an_unknown_metric_is_refused_with_the_known_ones(project):
    with pytest.raises(evalkit.InputError, match="pass_rate"):
        plots.slices(one_case("F"), "passrate")


def test_a_figure_of_ones_own_gets_the_colours_and_keeps_its_labels_as_text():
    link = "<a href='x'>$5</a>"
    figure = plots.styled(px.bar(y=[link, "b"], x=[1, 2], color=["regressed", link], hover_name=[link] * 2))
    assert [trace.marker.color for trace in figure.data] == [palette.MOVEMENT["regressed"], palette.WORSE]
    shown = [figure.layout.yaxis.labelalias[link], figure.data[1].name, *figure.data[0].hovertext]
    assert not set("<$") & set("".join(shown))
    output = {"data": figure._repr_mimebundle_()}
    redact_output(output, lambda text: text.replace("href", "[redacted]"))
    assert "href" not in str(output)
    nothing = plots.styled(px.scatter(x=[1.0], y=[float("nan")]), "No latency is known.")
    assert nothing.layout.annotations[0].text == "No latency is known."


@pytest.mark.slow
@pytest.mark.parametrize("name", plots.__all__)
def test_the_examples_run(project, name):
    shutil.copytree(REPOSITORY / "parameters", "parameters", dirs_exist_ok=True)
    (example,) = doctest.DocTestFinder().find(getattr(plots, name), globs={"evalkit": evalkit})
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 1) == (0, True)
