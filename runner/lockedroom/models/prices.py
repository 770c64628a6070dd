"""What a request costs, from the price list inside genai-prices. Nothing is fetched."""

from contextlib import suppress
from functools import partial

from lockedroom.common.errors import InputError
from lockedroom.common.jsonish import Json
from lockedroom.models.apis import APIS
from lockedroom.models.providers import Endpoint, provider_in_name, public_address
from lockedroom.records.turns import Usage

#: The fields of a request that choose among a model's prices.
TIER_FIELDS = ("service_tier", "speed")


def cost_of(usage: Usage, endpoint: Endpoint, tier: Json | None = None) -> float | None:
    """Return one request's cost in US dollars, or None if the model's price is unknown."""
    seller, model = _seller_and_model(endpoint)
    address = public_address(endpoint.url)
    may_know_address = endpoint.provider is None and address.startswith("https:")
    if not (seller or may_know_address):
        return None
    # Loading the list takes half a second, and a local model does not need it.
    import genai_prices

    # The library raises if a server's counts do not add up.
    cached = min(usage.cached_tokens, usage.input_tokens)
    stored = min(usage.cache_write_tokens, usage.input_tokens - cached)
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=cached,
        cache_write_tokens=stored,
        cache_write_1h_tokens=min(usage.hour_cache_write_tokens, stored),
        output_tokens=usage.output_tokens,
    )
    calculate = partial(genai_prices.calc_price, counts, price_context=tier)
    if may_know_address:
        with suppress(LookupError):
            return float(calculate(endpoint.model, provider_api_url=address).total_price)
    if seller:
        with suppress(LookupError):
            return float(calculate(model, provider_id=seller).total_price)
    return None


def require_price(endpoint: Endpoint) -> None:
    """Raise InputError if a limit on cost could not be kept for this model."""
    if cost_of(Usage(input_tokens=1, output_tokens=1), endpoint) is None:
        raise InputError(
            f"--max-cost needs the price of {endpoint.model}, which is unknown. Limit tokens "
            "instead, or for a new model try: pip install --upgrade genai-prices"
        )


def show_dollars(amount: float) -> str:
    """Format an amount, with two more places if it is under a dollar and needs them."""
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:.4f}".removesuffix("00")


def _seller_and_model(endpoint: Endpoint) -> tuple[str | None, str]:
    """Return whose list price applies. Behind a gateway, the model's prefix says."""
    if endpoint.provider:
        return endpoint.quirks.seller, endpoint.model
    if seller := APIS[endpoint.api].seller:
        return seller, endpoint.model
    model = endpoint.model.partition("/")[2]
    # These have open weights, and the prefix is part of their name wherever they run.
    return None if model.startswith("gpt-oss") else provider_in_name(endpoint.model).seller, model
