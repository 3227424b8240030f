"""What LaTeX's commands mean, as tables."""

import unicodedata


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _commands(names: str) -> list[str]:
    return ["\\" + name for name in names.split()]


GREEK = words(
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
VARIANTS = {"var" + name: name for name in words("epsilon theta phi rho kappa")}
"""Second shapes of a letter. Each is the letter itself, unless the text has both shapes."""
LETTERS = {"\\" + name: name for name in (*GREEK, *VARIANTS, "varpi", "varsigma", "ell", "hbar")}
GREEK_CHARACTERS = {
    unicodedata.lookup(f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mb', 'm')}"): name
    for name in GREEK
} | {"ϵ": "epsilon", "ϕ": "phi", "ϑ": "vartheta", "µ": "mu", "ℓ": "ell"}

FUNCTIONS = {
    **{name: name for name in words("sin cos tan cot sec csc sinh cosh tanh coth sech exp log erf erfc sign")},
    **{name: name for name in words("min max abs floor ceil sigmoid")},
    **{prefix + name: "a" + name for name in ("sin", "cos", "tan") for prefix in ("a", "arc")},
    **{prefix + name: "a" + name for name in ("sinh", "cosh", "tanh") for prefix in ("a", "ar", "arc")},
    "ln": "log",
    "sgn": "sign",
    "tg": "tan",
    "arctg": "atan",
    "cosec": "csc",
    "Erf": "erf",
    "Erfc": "erfc",
}
"""By the name that is printed, whether it is typed as \\erf, \\operatorname{erf} or \\mathrm{erf}."""

RELATIONS = {
    **{sign: sign for sign in ("=", "<", ">")},
    **dict.fromkeys([*_commands("le leq leqslant leqq"), "≤", "⩽"], "<="),
    **dict.fromkeys([*_commands("ge geq geqslant geqq"), "≥", "⩾"], ">="),
    **dict.fromkeys([*_commands("ne neq"), "≠"], "!="),
    **dict.fromkeys([*_commands("coloneqq coloneq triangleq"), "≔", "≜"], ":="),
    **dict.fromkeys(_commands("eqqcolon eqcolon"), "=:"),
    **dict.fromkeys([*_commands("to rightarrow longrightarrow"), "→"], "->"),
    **dict.fromkeys(_commands("downarrow searrow"), "->+"),
    **dict.fromkeys(_commands("uparrow nearrow"), "->-"),
    **dict.fromkeys([*_commands("implies Rightarrow Longrightarrow"), "⇒", "⟹"], "=>"),
    **dict.fromkeys([*_commands("iff Leftrightarrow Longleftrightarrow Leftarrow impliedby"), "⇔"], "<=>"),
    r"\lt": "<",
    r"\gt": ">",
    r"\sim": "~",
    "∼": "~",
    r"\in": "in",
    "∈": "in",
    "≈": r"\approx",
    "≡": r"\equiv",
    **{name: name for name in _commands("equiv simeq approx approxeq cong doteq propto asymp ll gg lesssim gtrsim")},
    **{name: name for name in _commands("notin subset subseteq supset supseteq prec preceq succ succeq mapsto")},
    **{name: name for name in _commands("nleq ngeq nless ngtr nsim perp leftarrow gets")},
}
COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
VAGUE = {
    **dict.fromkeys(
        _commands("approx approxeq simeq cong doteq"),
        r"Give the error, as in `+ O(x^2)` or `= 0.721\ldots`, or write `\sim` with its limit",
    ),
    r"\propto": "Write the constant of proportionality",
    **dict.fromkeys(
        _commands("asymp ll gg lesssim gtrsim"), "Write an inequality with its constant, or use O( ) or o( )"
    ),
}
"""Relations that make no exact claim, each with a way to make one."""

SIGNS = {
    **{sign: sign for sign in "+-/*,;:.!'"},
    **dict.fromkeys([*_commands("cdot times ast"), "·", "×", "⋅", "∗"], "*"),
    **dict.fromkeys([*_commands("dots ldots cdots dotsb dotsc dotsm vdots"), "…", "⋯"], "..."),
    "−": "-",
    "–": "-",
    "′": "'",
    r"\prime": "'",
    r"\div": "/",
    "÷": "/",
    r"\slash": "/",
}
SYNONYMS = {
    **dict.fromkeys(_commands("tfrac dfrac cfrac nicefrac sfrac"), r"\frac"),
    **dict.fromkeys(_commands("tbinom dbinom"), r"\binom"),
    "∞": r"\infty",
    "∂": r"\partial",
    "∫": r"\int",
    "∑": r"\sum",
    "∏": r"\prod",
    "∀": r"\forall",
    "±": r"\pm",
    r"\lbrace": r"\{",
    r"\rbrace": r"\}",
    r"\lbrack": "[",
    r"\rbrack": "]",
    r"\vert": "|",
    r"\Vert": r"\|",
    r"\mleft": r"\left",
    r"\mright": r"\right",
    r"\vcentcolon": ":",
    r"\colon": ":",
    r"\cr": "\\\\",
    r"\wedge": r"\land",
    r"\vee": r"\lor",
}
OPERATORS = frozenset(_commands("int sum prod lim partial infty star setminus"))
"""Commands that stand for themselves until the formula is read."""
BRACKETS = {"(": ")", "[": "]", r"\{": r"\}", r"\lfloor": r"\rfloor", r"\lceil": r"\rceil", r"\lvert": r"\rvert"}
SIZES = frozenset("\\" + size + side for size in ("big", "Big", "bigg", "Bigg") for side in ("", "l", "r", "m"))
ACCENTS = {r"\bar": "bar", r"\overline": "bar", r"\hat": "hat", r"\widehat": "hat"}
ACCENTS |= {r"\tilde": "tilde", r"\widetilde": "tilde", r"\check": "check", r"\mathcal": "cal", r"\mathscr": "cal"}

SPACES = frozenset(["~", "\\ ", *_commands(", ; : > thinspace medspace thickspace enspace enskip space")])
GAPS = frozenset(_commands("quad qquad hfill"))
IGNORED = frozenset(
    _commands(
        "! / nonumber notag displaystyle textstyle scriptstyle scriptscriptstyle limits nolimits displaylimits "
        "allowbreak nobreak relax protect mathstrut strut qedhere qed QED hline negthinspace negmedspace xspace middle "
        "small footnotesize normalsize large IEEEnonumber IEEEyesnumber fi"
    )
)
IGNORED_WITH_ARGUMENT = frozenset(
    _commands("label tag phantom hphantom vphantom vspace color noalign intertext shortintertext footnote")
)
REFERENCES = frozenset(_commands("ref eqref cref Cref autoref cite citep citet"))
WRAPPERS = frozenset(
    _commands(
        "boxed ensuremath lefteqn smash mathop mathrel mathbin mathord mathopen mathclose mathclap mathrlap mathllap "
        "shoveleft shoveright mathnormal substack"
    )
)
"""Commands that change only the look of their argument."""
TEXT = frozenset(_commands("text textrm textnormal textup textit textsf textbf emph mbox hbox"))
UPRIGHT = frozenset(_commands("mathrm mathsf mathtt mathit operatorname"))
BOLD = frozenset(_commands("mathbf boldsymbol bm pmb vec mathbb mathbbm mathds"))

REFUSED = {
    **dict.fromkeys(_commands("pm mp"), "stands for two formulas. Write each of them"),
    **dict.fromkeys(_commands("langle rangle"), "is an average or an inner product, which is not read"),
    **dict.fromkeys([r"\|", *_commands("lVert rVert norm")], "is a norm, and only real numbers are read"),
    **dict.fromkeys(_commands("nabla det top dagger otimes"), "is for vectors or matrices, which are not read"),
    **dict.fromkeys(_commands("sup inf limsup liminf arg"), "is not read. State the bound as an inequality"),
    **dict.fromkeys(_commands("iint iiint oint"), r"is not read. Write one `\int` with its limits for each variable"),
    **dict.fromkeys(_commands("dot ddot"), r"hides the variable. Write `\frac{d}{dt}`"),
    **dict.fromkeys(_commands("Re Im imath"), "is for complex numbers, which are not read"),
    **dict.fromkeys(_commands("Pr mid"), "is for probabilities, which are not read. Write the sum or the integral"),
    **dict.fromkeys(_commands("mod bmod pmod gcd circ exists cup cap"), "is not read"),
    r"\lg": r"has no agreed base. Write `\log_2` or `\log_{10}`",
}
"""Commands that are known, but have no reading: the rest of a sentence that starts with the command."""

INDICES = frozenset("ijklmnN")
"""Letters that count. As a subscript, one of them makes a sequence and not just a label."""
USUALLY_FUNCTIONS = words("f g F G H E P Q V W phi varphi psi Phi Psi Theta delta chi ell Gamma zeta")
"""Before a bracket, one of these is a factor only if something else shows it to be a variable."""
SPECIAL = {
    "Phi": "Phi(x) = (1 + erf(x/sqrt(2)))/2",
    "Theta": "Theta(x) = where(x > 0, 1, 0)",
    "sigma": "sigma(x) = sigmoid(x)",
    "psi": "psi(x) = digamma(x)",
    "W": "W(x) = lambertw(x)",
    "H_n": "H_n = harmonic(n)",
    **{f"{letter}_{n}": f"{letter}_{n}(x) = bessel{letter.lower()}({n}, x)" for letter in "IJK" for n in "01"},
}
"""Letters that often, but not always, name a special function, each with the definition that says so."""
