"""The part of the reducer that pauses, throttles and retires engines."""

from tri.core import events as e
from tri.core import transitions
from tri.core.schedule import fallbacks
from tri.core.state import State, model_label

LONG_PAUSE = 6 * 3600


def limit(state: State, event: e.EnginePaused | e.EngineThrottled | e.EngineRetired) -> None:
    engine = state.engine(event.engine)
    if isinstance(event, e.EngineThrottled):
        engine.width, engine.throttled_at, engine.throttled_until = event.width, state.now, event.until
        return
    was_out = engine.is_out(state.now)
    if isinstance(event, e.EngineRetired):
        engine.retired = event.failure
        engine.unknown_errors.clear()
    elif event.model is not None:
        engine.paused_models[event.model] = event.until
        _want_attention_for_model(state, event.engine, event.model)
    else:
        engine.paused_until, engine.paused_by_choice = event.until, event.by_choice
        if not was_out:  # an earlier pause is over, and this one is news
            state.attention.pop(("paused", event.engine), None)
    for task in state.slots.values():  # those that waited for it as their fallback
        transitions.enqueue(state, task)
    for name, paused in list(state.engines.items()):
        is_stuck = all(state.engine(other).is_out(state.now + LONG_PAUSE) for other in fallbacks(state, name))
        if is_stuck and not paused.retired:
            transitions.raise_attention(state, "paused", name)


def _want_attention_for_model(state: State, name: str, model: str) -> None:
    much_later, paused = state.now + LONG_PAUSE, {name: model}
    if all(state.engine(other).is_out(much_later, paused.get(other)) for other in fallbacks(state, name)):
        transitions.raise_attention(state, "paused", model_label(name, model))
