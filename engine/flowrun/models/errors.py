"""How a model call fails. Each error carries what its attempts cost."""

from flowrun.errors import Halt, NodeError
from flowrun.models.request import Usage


class ModelError(NodeError):
    """A call that failed for good, after its retries."""

    usage = Usage()


class OverBudget(ModelError):
    """A request that does not fit its allowance, even with no material."""


class ModelHalt(Halt):
    """No call can succeed until the user acts: a refused key, a spent quota, an unknown model, no server."""

    usage = Usage()
