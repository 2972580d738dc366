"""A partial evaluator, which runs a hook once for each site.

What is known then is a plain Python object, and folds. What only the running thread will know is a
`core.Value`, and whatever is done with one becomes probe code. A function's syntax tree is turned
into closures once, so that a site costs little more than the code that it gets.
"""

from warplens.probe.python.evaluator.functions import closure_of, evaluate
from warplens.probe.python.evaluator.run import current_site

__all__ = ["closure_of", "current_site", "evaluate"]
