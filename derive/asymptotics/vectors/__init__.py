"""Models whose vectors stay whole, so that 10,000 components cost no more than 10.

- `perceptron`, `trees` and `wide`: signs of fields on disjoint isotropic inputs. `boolean` studies their function.
- `halfspaces`: signs of fields with biases, other priors, other inputs or shared ones. `sparse`: with atoms at 0.
- `regression` and `networks`: laws that are smooth in their fields. `predictors` is their scalar stand-in.
- `along`: any law of one field on Gaussian inputs. `sums`: any law of one long sum of functions of the inputs.
- `boxes`: a rule that asks whether x lies in a product of sets.
- `products`: many outputs, each with its own parameters. `simplex`: a categorical law with a Dirichlet prior.
- `formula` turns the count that each of them makes into d as a formula in the sizes.
"""
