import pytest

import latchwork as lw

CLASHES = [
    ("10/second", "100/hour"),
    ("10/second", "10/second; 100/hour"),
    ({"requests": "9/hour", "tokens": "90/hour"}, {"requests": "9/hour", "images": "5/hour"}),
]
MESSAGE = "one name and different rates"


def search(user): ...


def upload(user): ...


@pytest.mark.parametrize(("one", "other"), CLASHES)
def test_two_rates_on_one_name_are_refused_at_decoration(one, other):
    guarded = lw.rate_limit("shared:{user}", one)(search)
    for function in (guarded, upload):
        with pytest.raises(lw.ConfigError, match=MESSAGE):
            lw.rate_limit("shared:{user}", other)(function)
    lw.rate_limit("shared:{user}", other, scene="uploads")(upload)("ada")


@pytest.mark.parametrize(("one", "other"), CLASHES)
def test_two_rates_on_one_name_are_refused_when_nested(one, other):
    inner = lw.rate_limit("a", other)
    with lw.rate_limit("a", one), lw.lock("b"), pytest.raises(lw.ConfigError, match=MESSAGE):
        inner.run(search, "ada")
    inner.run(search, "ada")


@pytest.mark.parametrize(
    ("one", "other"),
    [("1/hour", "2/hour"), ({"requests": "1/hour"}, {"requests": "2/hour", "tokens": "9/day"})],
)
def test_one_quota_may_have_two_amounts_and_further_named_limits(one, other):
    first = lw.rate_limit("shared:{user}", one)(search)
    second = lw.rate_limit("shared:{user}", other)(upload)
    first("ada")
    second("ada")
    with pytest.raises(lw.RateLimited):
        second("ada")


def test_a_function_that_is_defined_anew_or_gone_may_have_another_rate():
    def define(rate):
        @lw.rate_limit("shared:{user}", rate)
        def view(user):
            return view

        return view

    assert all(view("ada") for view in [define("10/second"), define("100/hour")])
    lw.rate_limit("shared:{user}", "5/day")(upload)("ada")
