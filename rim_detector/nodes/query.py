"""Planners' questions about RIMs, asked and answered in messages."""

from __future__ import annotations

import numpy as np

from rim_detector.errors import RimError
from rim_detector.msg import Membership
from rim_detector.nodes.convert import flat, matrix
from rim_detector.observations import MAX_BATCH_ROWS
from rim_detector.planning import query
from rim_detector.srv import QueryRims


def memberships(answer: query.Answer) -> list[Membership]:
    """One message per context. Equal ones are shared, since a trajectory has few kinds."""
    ids = np.array(answer.ids, int)
    rows = [tuple(row) for row in np.atleast_2d(answer.membership).tolist()]
    messages = {
        row: Membership(
            inside=ids[np.equal(row, query.Membership.INSIDE)].tolist(),
            may_apply=ids[np.equal(row, query.Membership.MAY_APPLY)].tolist(),
        )
        for row in set(rows)
    }
    return [messages[row] for row in rows]


def answer(rims: query.RimSet, request: QueryRims.Request) -> QueryRims.Response:
    response = QueryRims.Response(state=rims.state.value)
    try:
        context = _columns(request.features, request.context, "context")
        response.memberships = memberships(rims.query(context, request.frame_id))
        if request.residuals:
            predicted = _columns(request.residuals, request.predicted, "predicted")
            matrix(request.predicted, "predicted", len(response.memberships), len(predicted))
            corrected = rims.predict(context, predicted, request.frame_id).values
            response.corrected = flat(np.column_stack(list(corrected.values())))
    except RimError as error:
        return QueryRims.Response(state=rims.state.value, message=str(error))
    response.success = True
    return response


def _columns(names: list[str], values: list[float], field: str) -> query.Values:
    if not names or len(set(names)) < len(names):
        raise RimError(f"{field} needs one or more names, each given once")
    rows = len(values) // len(names)
    if not 0 < rows <= MAX_BATCH_ROWS:
        raise RimError(f"{field} has {rows} rows; give 1 to {MAX_BATCH_ROWS}")
    return dict(zip(names, matrix(values, field, rows, len(names)).T, strict=True))
