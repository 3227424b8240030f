import pytest
from scipy import stats

from derive.distance.subject import subject_of
from derive.errors import InputError
from derive.model.laws import VALUE
from numeric.evaluate import values_at
from tests.support import GAUSSIAN_INPUT, POSITIVE, SYMMETRIC, UNIT, formula, perceptron, question


@pytest.mark.parametrize(
    ("text", "weight", "point"),
    [
        ("Normal(1, 2)", stats.norm(1, 2).pdf, "0.7"),
        ("Uniform(high=4, low=-1)", stats.uniform(-1, 5).pdf, "0.7"),
        ("Exponential(3)", stats.expon(scale=1 / 3).pdf, "0.7"),
        ("Gamma(2.5, 3)", stats.gamma(2.5, scale=3).pdf, "0.7"),
        ("Beta(2, 3.5)", stats.beta(2, 3.5).pdf, "0.7"),
        ("Laplace(1, 2)", stats.laplace(1, 2).pdf, "0.7"),
        ("Cauchy(1, 2)", stats.cauchy(1, 2).pdf, "0.7"),
        ("Logistic(1, 2)", stats.logistic(1, 2).pdf, "0.7"),
        ("StudentT(5)", stats.t(5).pdf, "0.7"),
        ("LogNormal(1, 2)", stats.lognorm(2, scale=2.718281828459045).pdf, "0.7"),
        ("Weibull(2, 3)", stats.weibull_min(3, scale=2).pdf, "0.7"),
        ("Pareto(0.5, 3)", stats.pareto(3, scale=0.5).pdf, "0.7"),
        ("Triangular(0, 2, 0.5)", stats.triang(0.25, 0, 2).pdf, "0.7"),
        ("3 - 2*Exponential(1)", lambda y: stats.expon(scale=2).pdf(3 - y), "0.7"),
        ("Binomial(7, 0.3)", stats.binom(7, 0.3).pmf, "2"),
        ("Poisson(1.5)", stats.poisson(1.5).pmf, "2"),
        ("Geometric(0.3)", stats.geom(0.3).pmf, "2"),
    ],
)
def test_densities_against_scipy(text, weight, point):
    (part,) = subject_of(question(UNIT, f"y = {text}")).model.outputs[0].law.parts
    assert float(values_at(part.weight, [{VALUE: formula(point)}], 20)[0]) == pytest.approx(
        weight(float(point)), rel=1e-12
    )


@pytest.mark.parametrize(
    ("asked", "place", "words"),
    [
        (question("s = Normal(0, 1)", "y = Normal(0, s)"), "output.y", "`std` of Normal must be positive, but it is -"),
        (question("s = Normal(100, 1)", "y = Exponential(s)"), "output.y", "must be positive"),
        (question(UNIT, "y = Bernoulli(1.001*w)"), "output.y", "range from 0 to 1"),
        (question(UNIT, "y = Bernoulli(w*x)", GAUSSIAN_INPUT), "output.y", "range from 0 to 1"),
        (question(UNIT, "y = Uniform(1/2, w)"), "output.y", "width"),
        (question("w = Uniform(1, 0)", "y = Normal(w, 1)"), "prior.w", "width"),
        (question("w = Normal(0, 0)", "y = Normal(w, 1)"), "prior.w", "positive"),
        (question(SYMMETRIC, "y = Normal(log(w), 1)"), "output.y", "not a real number at w = -"),
        (question(POSITIVE, "y = Density(exp(-w*y), 0, oo)"), "output.y", "divide it by 1/w"),
        (question(POSITIVE, "y = Density(w/y, 0, 1)"), "output.y", "diverges"),
        (
            question(POSITIVE, "y = Density(0.39894228*exp(-(y - w)^2/2), -oo, oo)"),
            "output.y",
            "does not integrate to 1",
        ),
        (question(POSITIVE, "y = Density((1 + w*y)/2, -1, 1)"), "output.y", "negative at"),
        (question(UNIT, "y = Mass(w^y, 0, oo)"), "output.y", "does not sum to 1"),
        (question("w = Density(w, 0, 1)", "y = Bernoulli(w)"), "prior.w", "divide it by 1/2"),
        (question(UNIT, "y = Categorical([w, w])"), "output.y", "sum to 1"),
        (question(UNIT, "y = Mixture([2*w, 1 - 2*w], [0, Normal(0, 1)])"), "output.y", "must not be negative"),
        (question(UNIT, "y = Binomial(2.5, w)"), "output.y", "whole number"),
        (question(UNIT, "y = Flip(w*x, 0.1)", GAUSSIAN_INPUT), "output.y", "two values"),
        (question(UNIT, "y = Normal(w)"), "output.y", "missing its argument `std`"),
        (question(UNIT, "y = Normal(w, variance=1)"), "output.y", "no argument `variance`"),
        (question(UNIT, "y = Gaussian(w, 1)"), "output.y", "Did you mean `Normal`"),
        (question(UNIT, "y = Normal(Normal(w, 1), 1)"), "output.y", "a law cannot stand here"),
        (question(UNIT, "y = Normal(x, 1)", "x = Normal(w, 1)"), "inputs.x", "independent of the parameters"),
        (question(UNIT, "y = Normal(w, 1); z = Normal(y, 1)"), "output.z", "independent of each other"),
        (question("a = Normal(b, 1); b = Normal(a, 1)", "y = Normal(a, 1)"), "prior.a", "depend on each other"),
        (question("w = Normal(0, 1, size=10^7)", "y = Normal(w[0], 1)"), "prior.w", "too large"),
        (question(SYMMETRIC, distance="w^3"), "distance.delta", "must not be negative"),
        (question(SYMMETRIC, distance="(w - w_star)^2 - 10^-6"), "distance.delta", "must not be negative"),
        (perceptron(1000, "y = Poisson(dot(w, x))"), "output.y", "must not be negative"),
        (question(UNIT, "y = Bernoulli(w)", at="w=2"), "at", "outside the support"),
        (question(UNIT, "y = Bernoulli(w)", at="v=0.5"), "at", "no parameter `v`"),
        (
            question("w = Mixture([1/2, 1/2], [Uniform(0, 1), Uniform(2, 3)])", "y = Normal(w, 1)", at="w=1.5"),
            "at",
            "outside",
        ),
        (question("a = Uniform(0, 1); b = Uniform(0, a)", "y = Normal(b, 1)", at="a=0.2,b=0.5"), "at", "outside"),
        (perceptron(3, at="w=[1,1,0]"), "at", "its length is √2"),
        (perceptron(3, at="w=[1,0]"), "at", "a vector of 3"),
    ],
)
def test_a_model_that_is_no_model(asked, place, words):
    with pytest.raises(InputError) as refusal:
        subject_of(asked)
    assert refusal.value.place == place
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    "asked",
    [
        question(SYMMETRIC, "y = Normal(where(w > 0, sqrt(w), 0), 1 + w^2)"),
        question("w = Normal(0, 10)", "y = Bernoulli(1/(1 + exp(-w*x)))", GAUSSIAN_INPUT),
        question("w = Normal(0, 1)", "y = Bernoulli((1 + erf(w*x))/2)", GAUSSIAN_INPUT),
        question("b = Uniform(0, a); a = Exponential(1)", "y = Uniform(b, a)"),
        question("p = Dirichlet([1, 2, 3])", "y = Categorical(p)", at="p=1/3"),
        question("n = Poisson(3); p = Beta(1, 1)", "y = Binomial(n, p)"),
        question(
            "A = Uniform(-2, 2, size=(1, 2)); B = Normal(0, 1, size=(2, 1))",
            "y = Normal(B @ A @ x, 1)",
            "x = Normal([0, 1], 1)",
        ),
        question(
            "w = Sphere(50, size=101)",
            "y = Flip(sign(sum(sign(dot(w[i], x[i])) for i in range(101))), 0.1)",
            "x = Normal(0, 1, size=(101, 50))",
        ),
        perceptron(10**6, "y = Bernoulli(sigmoid(dot(w, x)))"),
        perceptron(4, at="w=1/2"),
    ],
)
def test_a_sound_model_is_not_refused(asked):
    assert subject_of(asked).model.outputs
