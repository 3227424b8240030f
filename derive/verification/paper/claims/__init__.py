"""The paper's claims in its own order, and then worked examples of them."""

from derive.verification.paper.claims import bounds, dimension, gibbs, worked

CLAIMS = (*bounds.CLAIMS, *dimension.CLAIMS, *gibbs.CLAIMS, *worked.CLAIMS)
