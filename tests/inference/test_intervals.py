"""Confidence intervals. `benchmarks/coverage.py` runs the large simulations."""

import numpy as np
import pandas as pd
import pytest
from pyomo.core import Binary, Constraint, Var
from scipy import stats
from support import near, pair, problem, table

import pocbounds as pb
from benchmarks import coverage
from benchmarks.sample_designs import adjusted, hard_designs, smooth_designs
from pocbounds import simulate
from pocbounds.core.evidence import overlapping
from pocbounds.core.statistics import binomial_limits, chi_square_quantile
from pocbounds.inference.samples.profiling import Profiles
from pocbounds.solvers.methods.search import Unsolved


def test_the_chi_square_quantile_is_exact():
    for freedom in (1, 1.4, 2, 3, 10, 500):
        for tail in (0.05, 0.001):
            assert chi_square_quantile(tail, freedom) == pytest.approx(
                stats.chi2.isf(tail, freedom), rel=1e-9
            )


@pytest.mark.parametrize("total", [1, 7, 50, 1000])
def test_binomial_limits_hold_the_exact_ones(total):
    counts = np.arange(total + 1.0)
    lower, upper = binomial_limits(counts, np.full_like(counts, total), 0.01)
    assert (upper[:-1] >= stats.beta.isf(0.01, counts[:-1] + 1, total - counts[:-1]) - 1e-9).all()
    assert (lower[1:] <= stats.beta.ppf(0.01, counts[1:], total - counts[1:] + 1) + 1e-9).all()
    assert (upper - lower).max() < 1 if total > 7 else upper[-1] == 1


def test_a_large_trial_is_close_to_walds_interval():
    result = problem(table("XY", [7000, 3000, 2000, 8000], do=["X"])).bound("ATE")
    reach = stats.norm.isf(0.025) * np.sqrt((0.21 + 0.16) / 10_000)
    assert result.confidence_interval == near(0.5 - reach, 0.5 + reach, within=3e-4)


def test_exact_tables_have_none_and_more_confidence_is_wider():
    assert problem(table("XY", [0.7, 0.3, 0.2, 0.8], do=["X"])).bound().confidence_interval is None
    trial = problem(table("XY", [70, 30, 20, 80], do=["X"]))
    narrow, again, wide = (
        trial.bound(confidence=each).confidence_interval for each in (0.8, 0.8, 0.99)
    )
    assert narrow == again and wide[0] < narrow[0] < 0.5 and 0.7 < narrow[1] < wide[1]
    with pytest.raises(pb.InputError, match="such as 0.95"):
        trial.bound(confidence=95)


def by_label(designs):
    return pytest.mark.parametrize("design", designs, ids=lambda design: design.label)


def delta_errors(design, units):
    """The ends' standard errors, from differences of the bounds along a few cells' directions."""
    shares = design.shares.reshape(2 if design.do or design.given else 1, -1)
    ends = []
    for group, cell in np.argwhere(shares > 0):
        moved = shares.copy()
        moved[group] *= 1 - 1e-3 * shares[group, cell]
        moved[group, cell] += 1e-3 * shares[group, cell]
        result = design.problem(*design.tables(moved, "probability")).bound(design.query, gap=1e-7)
        ends.append(pair(result))
    slopes = (np.array(ends) - pair(design.identified())) / 1e-3 / shares[shares > 0][:, None]
    return np.sqrt(shares[shares > 0] @ slopes**2 / units)


SMALL = ("150 against", "Back-door ATT", "A front door", "Attrition", "Indirect", "A quadratic")


@by_label([each for each in smooth_designs() if each.label.startswith(SMALL)])
def test_a_smooth_end_reaches_as_far_as_the_delta_method(design):
    units = 100 * design.units
    counts = (design.shares * units).round()
    result = design.problem(*design.tables(counts, "count")).bound(design.query)
    reach = np.abs(np.subtract(result.confidence_interval, pair(result)))
    assert reach == pytest.approx(1.96 * delta_errors(design, units), rel=0.04)


@by_label([*smooth_designs(), *hard_designs()])
def test_no_design_falls_back_on_a_wider_interval(design):
    found = coverage.study(design, design.units or 500, 1)
    assert found.ci_note.isna().all() and found.error.isna().all()
    assert (found.ci_lower <= found.lower).all() and (found.upper <= found.ci_upper).all()


def test_the_interval_covers_where_every_stratum_is_at_a_kink():
    (design,) = (each for each in hard_designs() if "all at a kink" in each.label)
    assert coverage.study(design, 500, 100).covered.sum() >= 93


def test_each_constraint_that_binds_adds_a_degree_of_freedom():
    """With k strata of one small effect, no benefit at all has the deviance of all k."""

    def lower(z_score):
        shift = round(z_score * np.sqrt(0.5 * 10**6) / 2)
        arms = [[500_000 + sign * shift, 500_000 - sign * shift] * 3 for sign in (1, -1)]
        trial = table("XZY", [*arms[0], *arms[1]], [2, 3, 2], do=["X"])
        return problem(trial, non_descendants=["Z"]).bound("PNS").confidence_interval[0]

    critical = np.sqrt(stats.chi2.isf(0.025, 3) / 3)
    assert lower(0.97 * critical) == pytest.approx(0, abs=1e-7)
    assert lower(1.2 * critical) > 1e-5


@pytest.mark.parametrize("events", [0, 1, 2, 5, 30])
@pytest.mark.parametrize("units", [1_000, 10**9])
def test_a_small_count_gets_limits_between_the_mid_p_and_a_little_past_the_exact(events, units):
    survey = table("XY", [0, 0, units - events, events])
    lower, upper = np.multiply(problem(survey).bound("P(Y=1)").confidence_interval, units)
    assert stats.binom.cdf(events, units, upper / units) < 0.05
    assert upper < 1.15 * units * stats.beta.isf(0.025, events + 1, units - events)
    assert events == 0 or stats.binom.sf(events - 1, units, lower / units) < 0.03
    assert events < 2 or stats.binom.sf(events - 1, units, lower / units) > 0.01


SPELLINGS = pytest.mark.parametrize("diagram", [{"backdoor": []}, {"graph": "X -> Y"}])


def woolf(counts):
    a, b, c, d = counts
    return a * d / (b * c) * np.exp(np.array([-1.96, 1.96]) * np.sqrt(sum(1 / n for n in counts)))


@SPELLINGS
def test_a_case_control_study_of_a_rare_disease_gets_woolfs_interval(diagram):
    study = table("YX", [750, 250, 500, 500], given=["Y"])
    result = problem(study, assumptions=["P(Y=1) <= 0.0001"], **diagram).bound("RR")
    assert result.confidence_interval == pytest.approx(woolf([750, 250, 500, 500]), rel=0.005)


@SPELLINGS
def test_a_case_control_odds_ratio_needs_no_prevalence(diagram):
    counts = [750, 250, 500, 500]
    result = problem(table("YX", counts, given=["Y"]), **diagram).bound("OR")
    assert pair(result) == near(3, 3, within=1e-4) and result.sharp and "Y[X=1]" in result.formula
    assert result.confidence_interval == pytest.approx(woolf(counts), rel=0.005)


def test_vaccine_effectiveness_is_one_less_the_odds_ratio():
    counts = [500, 500, 750, 250]
    result = problem(table("YX", counts, given=["Y"]), backdoor=[]).bound("1 - OR")
    assert pair(result) == near(2 / 3, 2 / 3, within=1e-4) and result.sharp
    assert result.confidence_interval == near(*(1 - woolf(counts))[::-1], within=0.002)


def test_a_matched_study_gives_the_odds_ratio_of_each_stratum():
    counts = [300, 100, 200, 200, 150, 250, 180, 220]
    matched = problem(table("ZYX", counts, given=["Z", "Y"]), backdoor=["Z"])
    result = matched.bound("OR | Z=1")
    assert pair(result) == near(*[150 * 220 / (250 * 180)] * 2, within=1e-4)
    assert result.confidence_interval == pytest.approx(woolf(counts[4:]), rel=0.005)


@pytest.mark.parametrize("diagram", [{}, {"graph": "X -> Y; X <-> Y"}])
def test_a_confounded_odds_ratio_is_not_the_exposures(diagram):
    study = table("YX", [750, 250, 500, 500], given=["Y"])
    result = problem(study, assumptions=["P(Y=1) = 0.2"], **diagram).bound("OR")
    assert result.lower < 0.5 and result.upper > 10


def test_an_odds_ratio_across_strata_is_not_the_exposures():
    """Each stratum's odds ratio is one, and the exposure's in all of them together is 2.25."""
    study = table("YZX", [640, 160, 40, 160, 160, 40, 160, 640], given=["Y"])
    result = problem(study, assumptions=["P(Y=1) = 0.5"], backdoor=["Z"]).bound("OR")
    assert pair(result) == near(1, 1, within=1e-3)


@SPELLINGS
@pytest.mark.parametrize("assumptions", [[], ["P(X=1) = 0.001"]])
def test_a_cohort_sampled_by_exposure_gets_walds_interval(diagram, assumptions):
    cohort = table("XY", [600, 400, 800, 200], given=["X"])
    interval, notes = (
        problem(cohort, assumptions=assumptions, **diagram).bound("ATE").interval_or_reason()
    )
    reach = 1.96 * np.sqrt((0.24 + 0.16) / 1000)
    assert interval == near(-0.2 - reach, -0.2 + reach, within=1e-3) and not notes


@SPELLINGS
@pytest.mark.parametrize("exposed", [85, 90, 100])
def test_an_end_at_a_vanishing_group_hides_no_effect_of_the_other_sign(diagram, exposed):
    """RR runs from the odds ratio, for a rare outcome, to one, for a common one."""
    counts = [900, 100, 1000 - exposed, exposed]
    result = problem(table("YX", counts, given=["Y"]), **diagram).bound("RR")
    assert result.confidence_interval == pytest.approx(woolf(counts), rel=0.015)


@SPELLINGS
@pytest.mark.parametrize("kind", ["do", "given"])
def test_an_attributable_fraction_allows_for_everyone_being_exposed(diagram, kind):
    result = problem(table("XY", [900, 100, 910, 90], **{kind: ["X"]}), **diagram).bound("PAF")
    katz = 0.9 * np.exp(1.96 * np.sqrt(1 / 100 + 1 / 90 - 2 / 1000))
    assert result.upper == pytest.approx(0, abs=1e-4)
    assert result.confidence_interval[1] == pytest.approx(1 - 1 / katz, abs=0.003)


@pytest.mark.parametrize("query", ["RR", "OR"])
@pytest.mark.parametrize("events", [1, 2, 3, 5])
def test_a_few_control_events_give_a_ratio_a_finite_limit_near_the_exact_one(query, events):
    counts = [1000 - events, events, 985, 15]
    result = problem(table("XY", counts, do=["X"]), backdoor=[]).bound(query)
    (_, upper), notes = result.interval_or_reason()
    exact = stats.contingency.odds_ratio(np.reshape(counts, (2, 2))).confidence_interval().high
    assert 0.9 * exact < upper < (1.6 if events > 1 else 7) * exact and not notes


def test_a_control_risk_that_may_be_zero_leaves_an_odds_ratio_without_a_limit():
    result = problem(table("XY", [999, 0, 985, 15], do=["X"]), backdoor=[]).bound("OR")
    assert result.confidence_interval[1] == np.inf


def test_where_no_profile_settles_limits_on_each_cell_take_over(monkeypatch):
    def fail(*_):
        raise Unsolved("it failed")

    monkeypatch.setattr(Profiles, "local_limit", fail)
    study = table("YX", [7500, 2500, 5000, 5000], given=["Y"])
    result = problem(study, assumptions=["P(Y=1) = 0.001"], backdoor=[]).bound("RR")
    (lower, upper), notes = result.interval_or_reason()
    least, most = woolf([7500, 2500, 5000, 5000])
    assert 2.5 < lower < least and most < upper < 3.6
    assert sum("it failed" in note for note in notes) == 2


def test_necessity_from_a_trial_gets_katzs_interval():
    result = problem(table("XY", [9970, 30, 9910, 90], do=["X"]), backdoor=[]).bound("PN")
    katz = 1 - np.exp(1.96 * np.sqrt(1 / 30 + 1 / 90 - 2 / 10_000)) / 3
    assert result.confidence_interval == near(katz, 1, within=0.01)


def test_a_weak_instrument_rules_out_no_complier_effect():
    trial = table("ZXY", [250, 250, 250, 250, 245, 245, 250, 260], do=["Z"])
    stated = problem(trial, assumptions=["P(X[Z=0] > X[Z=1]) = 0"], graph="Z -> X -> Y; X <-> Y")
    assert stated.bound("LATE").confidence_interval == (-1, 1)


class EitherSmallOrNoHarm(pb.ConstraintSet):
    """Either at most 30% have the event untreated, or nobody is harmed."""

    name = "either"

    def extend(self, block, probability, study):
        block.small = Var(within=Binary)
        block.risk = Constraint(expr=probability("Y[X=0]=1") <= 1 - 0.7 * block.small)
        block.harm = Constraint(expr=probability("Y[X=0]=1, Y[X=1]=0") <= block.small)


@pytest.mark.parametrize(("events", "open_"), [(3030, True), (4000, False)])
def test_a_case_that_the_sample_only_just_rules_out_is_still_covered(events, open_):
    trial = table("XY", [10_000 - events, events, 4000, 6000], do=["X"])
    result = problem(trial, assumptions=[EitherSmallOrNoHarm()]).bound("PNS")
    (_, upper), notes = result.interval_or_reason()
    assert result.upper == pytest.approx(0.6 - events / 10_000, abs=1e-4)
    assert upper >= 0.6 if open_ else upper < result.upper + 0.015
    assert any("which case" in note for note in notes) == open_


def test_past_the_time_limit_the_interval_is_the_whole_range_and_says_so():
    design = adjusted(200, 10**6)
    result = design.sample(design.units, np.random.default_rng(0)).bound("ATE", time_limit=1e-3)
    interval, notes = result.interval_or_reason()
    assert interval == (-1, 1) and "time ran out" in notes[-1] and "time ran out" in str(result)


def reach_of(*tables):
    result = problem(*tables, backdoor=[]).bound("ATE")
    return np.diff(result.confidence_interval)[0] / 2, result


def test_trials_that_share_no_units_add_up():
    counts = [700, 300, 400, 600]
    named = [table("XY", counts, do=["X"], sample=f"trial {k}") for k in range(10)]
    (apart, result), (one, _) = reach_of(*named), reach_of(named[0])
    assert apart == pytest.approx(one / np.sqrt(10), rel=0.01)
    assert any(each.startswith("these samples share no units") for each in result.assumptions)
    unnamed, result = reach_of(*(table("XY", counts, do=["X"]) for _ in range(10)))
    assert unnamed == pytest.approx(one, rel=0.03) and "its own `sample`" in str(result)


def test_one_sample_entered_as_a_trial_and_as_a_survey_counts_once(tmp_path):
    random = np.random.default_rng(0)
    people = pd.DataFrame(random.integers(2, size=(4000, 3)), columns=["X", "Y", "half"])
    people.to_csv(path := tmp_path / "people.csv", index=False)

    def both(first, second, names=(None, None)):
        trial = pb.Table(first, records=True, do=["X"], columns=["Y"], sample=names[0])
        survey = pb.Table(second, records=True, sample=names[1])
        return reach_of(trial, survey)

    once = reach_of(pb.Table(people, records=True))[0]
    assert both(people, people.copy())[0] == pytest.approx(once, rel=0.01)
    named = both(people, people, names=("a", "b"))[0]
    assert named == pytest.approx(once / np.sqrt(2), rel=0.01)
    # These share no variable, so that only their source can tell.
    for first, second, number in ((path, path, 0), (people, people, 0), (people, people.copy(), 1)):
        trial = pb.Table(first, records=True, do=["X"], columns=["Y"])
        other = pb.Table(second, records=True, columns=["half"])
        assert overlapping(problem(trial, other).study.tables) == [0, number]


def test_a_useless_covariate_gives_no_false_certainty():
    random = np.random.default_rng(0)
    for _ in range(4):
        records = pd.DataFrame(
            {
                "X": np.repeat([0, 1], 200),
                "Y": random.integers(2, size=400),
                "Z": random.integers(100, size=400),
            }
        )
        result = problem(pb.Table(records, records=True, do=["X"]), non_descendants=["Z"]).bound()
        assert result.lower < 0.07 and result.upper > 0.43 and not result.sharp
        assert result.confidence_interval[0] == 0 and result.confidence_interval[1] >= 0.5


@pytest.mark.parametrize(("treated", "tail"), [(0.5, 0.0125), (0.3, 0.025)])
def test_a_cross_fitted_limit_is_two_tests_where_two_noisy_bounds_tie(treated, tail):
    """PNS is at most the lesser of the treated's risk and one less the controls'."""
    arms = [[round(400 * share) for share in (1 - risk, risk)] * 50 for risk in (0.5, treated)]
    trial = problem(table("XZY", arms[0] + arms[1], [2, 50, 2], do=["X"]), non_descendants=["Z"])
    result = trial.bound("PNS", learner="linear")
    error = np.sqrt(treated * (1 - treated) / 20_000)
    reach = (result.confidence_interval[1] - result.upper) / error
    assert reach == pytest.approx(stats.norm.isf(tail), abs=0.1)


def test_a_table_given_twice_does_not_narrow_the_interval():
    once = table("XY", [70, 30, 20, 80], do=["X"])
    single, double = (problem(*[once] * count).bound().confidence_interval for count in (1, 2))
    assert double[0] <= single[0] and single[1] <= double[1]


def test_copies_within_clusters_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    people = pd.DataFrame(
        {"X": np.repeat([0, 1], 60), "Y": random.integers(2, size=120), "id": range(120)}
    )
    single = problem(pb.Table(people, records=True, do=["X"])).bound("ATE").confidence_interval
    copies = pb.Table(pd.concat([people] * 20), records=True, do=["X"], cluster="id")
    assert problem(copies).bound("ATE").confidence_interval == near(*single, within=0.03)


def test_counts_that_are_not_whole_give_bounds_but_no_interval():
    frame = pd.DataFrame({"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "w": [700.7, 300.3, 200.2, 800.8]})
    result = problem(pb.Table(frame, do=["X"], count="w")).bound()
    assert pair(result) == near(0.5, 0.7) and "sample size is unknown" in str(result)
    with pytest.raises(pb.InputError, match="not whole"):
        _ = result.confidence_interval


def test_a_ratio_with_a_rare_condition_is_still_informative(examples):
    loaded = pb.load(examples / "flu-shot" / "problem.toml")
    lower, upper = loaded.bound(loaded.queries[1]).confidence_interval
    assert -0.4 < lower < -0.25 and 0.05 < upper < 0.2


@pytest.mark.parametrize("diagram", [{"backdoor": ["Z"]}, {"graph": "Z -> X; Z -> Y; X -> Y"}])
def test_an_adjusted_effect_is_near_walds_interval(diagram):
    counts = np.array([[[900, 300], [200, 400]], [[250, 250], [400, 1300]]])
    strata, arms = counts.sum(axis=(1, 2)) / counts.sum(), counts.sum(axis=2)
    risks = counts[..., 1] / arms
    error = np.sqrt(strata**2 @ (risks * (1 - risks) / arms).sum(axis=1))
    result = problem(table("ZXY", counts.ravel().tolist()), **diagram).bound("ATE")
    between = strata @ (np.diff(risks)[:, 0] - result.lower) ** 2 / counts.sum()
    reach = np.diff(result.confidence_interval)[0] / 2
    assert reach == pytest.approx(1.96 * np.sqrt(error**2 + between), rel=0.01)


def test_an_instrument_with_missing_outcomes_keeps_an_informative_interval():
    graph = "Z -> X; X -> Y; X <-> Y"
    records = simulate.random_model(graph, seed=1).records(4000, 1).astype(float)
    records.loc[::20, "Y"] = np.nan
    result = problem(pb.Table(records, records=True), graph=graph).bound("ATE")
    assert result.width < np.diff(result.confidence_interval)[0] < result.width + 0.15
