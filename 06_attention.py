"""Lecture 6. Attention: what does a long context cost?

Most of a language model treats each token alone. Attention is the one part in which a token looks
at the others, and so the one part whose cost grows with the context.

We will run it on four tokens, and then count its arithmetic, its cache and its traffic. One kernel,
FlashAttention, gets rid of nearly all that traffic. How does it, and is it worth it for you?
"""

import inspect
import math
from collections.abc import Iterator

from console import (
    Axis, Bar, Bars, Cell, Chart, Colour, Grid, Line, Quantity, amount, ask, code, draw, larger,
    observe, percent, roof_chart, run, say, show, stop, table, times,
)
import numpy as np
from numpy.typing import NDArray

from gpumath import Card, Model, Serving, attention_time, decode_step, published, read_model

Array = NDArray[np.float64]
Trace = Iterator[tuple[float, ...]]

CONTEXT = 8192
NUMBER = amount(2, "B")  # everything here is in 16 bits
WORDS = ["the", "cat", "saw", "it"]
Q = np.array([[1.0, 0], [1, 1], [0, 2], [1, 2]])
K = np.array([[1.0, 0], [0, 1], [1, -1], [1, 1]])
V = np.array([[1.0, 0], [0, 4], [2, 2], [3, 1]])


def main() -> None:
    run(
        __doc__,
        [what_it_computes, the_cache, the_scores, a_tile_at_a_time, real_kernels],
        remember=[
            "A token's attention costs in proportion to its context, so a prompt's costs in "
            "proportion to its square.",
            "Decode pays for a long context in KV cache: in room for it, and in time to read it.",
            "FlashAttention gives the same answer, from every score that the mask leaves, and "
            "moves far fewer bytes. It is fusion and tiling, from lecture 3.",
            "When the weights or the cache outgrow one card, you need several. That is lecture 7.",
        ],
    )


def rates(card: Card) -> tuple[Quantity, Quantity]:
    return amount(card.peak_flops("fp16"), "FLOP/s"), amount(card.dram_gb_s, "GB/s")


def why_not(model: Model, context: int) -> str:
    """Empty if there is attention to count."""
    if not model.layers:
        return f"To go on we need the heads of {model.name}. Give --model a name or a config.json."
    if not model.heads:
        return f"{model.name} has no attention layers, so there is nothing to count."
    if not context:
        return "With no context there is nothing to attend to. Give --context some tokens."
    return ""


def stop_without_attention(model: Model, context: int) -> None:
    if reason := why_not(model, context):
        stop(reason)


def attention(q: Array, k: Array, v: Array) -> tuple[Array, Array]:
    scores = q @ k.T / math.sqrt(q.shape[1])
    scores[np.triu_indices(len(q), 1)] = -math.inf  # the mask
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares @ v, shares


def what_it_computes(card: Card, model: Model, context: int = CONTEXT) -> None:
    """What does attention compute?

    From each token the model makes three short vectors. Its query says what it is looking for, its
    key what it has to offer, and its value what it will hand over. A query times a key is a score.

    A token may not look at later ones, so a mask hides those scores. Softmax then turns the rest
    into shares that add up to 1, and the output is the values, mixed in those shares.
    """
    code(inspect.getsource(attention), "python", "Each token is a row of q, of k and of v")
    output, shares = attention(Q, K, V)
    rows = [[(f"{x:.2f}", Colour.ARITHMETIC) if x else ("-", Colour.PLAIN) for x in row]
            for row in shares]
    notes = [f"gives {vector(row)}" for row in output]
    title = "The share that each token, on the left, gives to each other"
    draw(Grid("shares", title, rows, WORDS, notes, dict(enumerate(WORDS))))

    by_hand(2)
    observe("Each token is scored against itself and all before it, so later tokens cost more.")
    stop_without_attention(model, context)
    its_arithmetic(card, model, context)


def by_hand(token: int) -> None:
    query, seen = Q[token], range(token + 1)
    say(f'To check, take "{WORDS[token]}" by hand. Its query is {vector(query)}. Scores are cut '
        "down by the root of 2, as a vector has 2 numbers. A share is an exp over their total.")
    scores = [(query[0] * K[i, 0] + query[1] * K[i, 1]) / math.sqrt(2) for i in seen]
    shares = [math.exp(score) / sum(map(math.exp, scores)) for score in scores]
    rows: list[list[Cell]] = []
    for i in seen:
        figures = [f"{x:.2f}" for x in (scores[i], math.exp(scores[i]), shares[i])]
        rows.append([WORDS[i], vector(K[i]), *figures, vector(V[i]), vector(shares[i] * V[i])])
    rows.append(["in all", *[""] * 5, vector(np.sum([shares[i] * V[i] for i in seen], axis=0))])
    table(["It sees", "Key", "Score", "exp", "Share", "Value", "Share × value"], rows)


def vector(numbers: Array) -> str:
    return f"[{', '.join(f'{x:.3g}' for x in numbers)}]"


def numbers_in(model: Model, heads: int) -> Quantity:
    """In one vector for each of so many heads, in every layer."""
    layers, in_a_head = amount(model.layers, "layers"), amount(model.head_dim, "numbers/head")
    return layers * amount(heads, "heads/layer") * in_a_head


def its_arithmetic(card: Card, model: Model, context: int) -> None:
    say("That was one head. A layer has many side by side. For each number in a head, a key costs "
        "one FMA for the score and one for the mixing. So this is what one more token costs in "
        f"{model.name}, after {context:,} others:")
    step = decode_step(card, model, context=context)
    weights = amount(2, "FLOP") * model.params_read_per_token
    experts_and_latents(model)
    if model.limited_layers or model.recurrent_layers or model.latent_size:
        looking = amount(step.attention_flops, "FLOP")
        show(Weights=weights, Attention=looking)
        observe(f"{how_it_differs(model)} So its attention is counted here layer by layer.")
    else:
        a_key = numbers_in(model, model.heads) * amount(4, "FLOP/number")
        looking, even = a_key * context, amount(1, "tokens") * weights / a_key
        show({"Weights": weights, "One key": a_key, "Attention": looking, "Equal at": even})
        observe(f"Below {even} of context, the weights are most of a token's arithmetic.")
    peak, _ = rates(card)
    ask(f"A token does {weights} with the weights, and {looking} of attention. At {peak}, how long "
        "does its arithmetic take?", (weights + looking) / peak)
    observe(f"At this context, attention is {percent(looking / (looking + weights))} of the FLOP.")
    if context > (model.max_positions or context):
        observe(f"{model.name} was made for at most {model.max_positions:,} tokens. Beyond that, "
                "we are only doing the sums.")


def experts_and_latents(model: Model) -> None:
    if model.expert_layers:
        say(f"It is a mixture of experts, so a token uses only some of its {model.params:,} "
            "weights.")
    if model.latent_size:
        say(f"In decode its heads work on a latent of {model.latent_size} numbers, which demo 2 "
            "explains. That takes more FLOP than keys and values would, for far fewer bytes.")


def how_it_differs(model: Model) -> str:
    kinds = {
        "keep a state of fixed size, in place of attending": model.recurrent_layers,
        "look at only part of a long context": model.limited_layers,
    }
    said = [f"In {model.name}, {n} of {model.layers} layers {how}."
            for how, n in kinds.items() if n]
    if model.latent_size:
        said.append(f"{model.name} keeps a latent in place of its keys and values.")
    return " ".join(said)


def cache(model: Model, context: int) -> Quantity:
    return amount(model.cache_bytes(model.kv_elements(context), 16), "B")


def the_cache(card: Card, model: Model, context: int = CONTEXT) -> None:
    """How large is the KV cache?

    A new token needs every earlier token's keys and values, and they never change. So the model
    keeps them. That is the KV cache, whose size lecture 3 took on trust. For one token it is two
    vectors, a key and a value, for each head that has its own, in every layer. Such heads are
    called KV heads.

    Llama-3-8B lets four heads share each key and value, which is called grouped-query attention.
    DeepSeek-V3 keeps one short vector for all its heads, called a latent, from which their keys and
    values follow.
    """
    models = by_name("Llama-2-7B", "Llama-3-8B", "DeepSeek-V3")
    show({name: (kept_for_a_token(each) * amount(2, "B/number")).to("B", 6)
          for name, each in models.items()})
    say("""
        In two kinds of layer the cache stops growing. Those of Mistral-7B look back only through a
        window, of 4,096 tokens. Three in four of Qwen3.5-27B's are recurrent, which means that they
        keep one summary of a fixed size. Its others still keep every token.
    """)
    models |= by_name("Mistral-7B", "Qwen3.5-27B")
    models |= {model.name: model} if model.heads else {}
    draw(cache_chart(models, model.name))
    table(["Cache at", "1,000 tokens", "10,000", "100,000"],
          [[name, *[cache(m, 10**n).to("GB", 3) for n in (3, 4, 5)]] for name, m in models.items()])
    stop_without_attention(model, context)
    reading_it(card, model, context)
    room_for_it(card, model)


def by_name(*names: str) -> dict[str, Model]:
    return {name: read_model(name) for name in names}


def kept_for_a_token(model: Model) -> Quantity:
    if model.latent_size:
        return amount(model.layers, "layers") * amount(model.latent_size, "numbers/layer")
    return 2 * numbers_in(model, model.kv_heads)


def cache_chart(models: dict[str, Model], yours: str) -> Chart:
    contexts, lines = [1000, 2000, 4096, 10_000, 20_000, 50_000, 100_000], []
    for name, model in models.items():
        stops = bool(model.limited_layers or model.recurrent_layers)
        colour = Colour.FOCUS if name == yours else Colour.PLAIN if stops else Colour.DRAM
        points = [(n, float(cache(model, n)) / 1e9) for n in contexts]
        lines.append(Line(name, points, colour=colour, dashed=stops))
    return Chart("cache", "One sequence's cache", Axis("context, tokens"), Axis("GB"), lines)


def reading_it(card: Card, model: Model, context: int) -> None:
    (peak, dram), held = rates(card), cache(model, context)
    step = decode_step(card, model, context=context)
    read = amount(step.kv_bytes, "B")
    say(f"For {model.name}, at {context:,} tokens:")
    show({"Held": held, "Time to read it": read / dram})
    if (computing := amount(step.attention_flops, "FLOP") / peak) > read / dram:
        observe(f"Its arithmetic on the cache takes longer than the reading, at {computing}.")
    ask("A model has 32 layers. Each has 32 heads of 128, which share 8 KV heads. In 16 bits, how "
        f"long does it take to read the cache of {context:,} tokens at {dram}?",
        NUMBER * 2 * 32 * 8 * 128 * context / dram,
        {4: "Only the 8 KV heads have keys and values.", 0.5: "There is a key and a value."})
    observe(f"At {context:,} tokens, the cache of {model.name} is "
            f"{percent(step.kv_bytes / step.bytes)} of the bytes that one user's next token reads.")


def room_for_it(card: Card, model: Model) -> None:
    longest = Serving(card, model).longest_context()
    if longest is None:
        observe("Its cache stops growing, so a sequence of any length fits on this card.")
    elif longest == 0:
        observe("Its weights alone do not fit on this card, so there is no room for any cache.")
    elif longest > (model.max_positions or longest):
        observe(f"Beside the weights, this card has room for {longest:,} tokens, which is more "
                "than the model takes in one sequence.")
    else:
        observe(f"Beside the weights, this card has room for one sequence of {longest:,} tokens.")


def one_layer(model: Model, context: int) -> tuple[Quantity, Quantity, Quantity]:
    """The work; the bytes of queries, keys, values and output; and the bytes of the scores."""
    tokens = amount(context, digits=12)
    work = amount(4, "FLOP") * model.head_dim * model.heads * tokens**2
    ends = NUMBER * 2 * (amount(model.heads) + model.kv_heads) * model.head_dim * tokens
    return work, ends, NUMBER * model.heads * tokens**2


def floors(card: Card, work: Quantity, ends: Quantity, scores: Quantity) -> dict[str, Quantity]:
    """Plain attention's three kernels run in turn, so their floors add up."""
    peak, dram = rates(card)
    product, softmax = larger((ends / 2 + scores) / dram, work / 2 / peak), 2 * scores / dram
    return {
        "Each product": product,
        "Softmax": softmax,
        "Plain": 2 * product + softmax,
        "No scores moved": larger(ends / dram, work / peak),
    }


def the_scores(card: Card, model: Model, context: int = CONTEXT) -> None:
    """Why is plain attention slow on a long prompt?

    In prefill all the queries come at once, so each head has a whole square of scores. Demo 1's
    code runs as three kernels at the least. A product writes the scores to DRAM. Softmax reads
    them, and writes the shares. Another product reads those, to mix the values. That is four
    passes.
    """
    stop_without_attention(model, context)
    introduce_the_layer(model, context)
    (peak, dram), (work, ends, scores) = rates(card), one_layer(model, context)
    traffic = ends + 4 * scores
    show({"Work": work, "Inputs and output": ends, "Scores": scores, "Traffic": traffic})
    say("Each kernel has its own floor. Compare their sum with one kernel that moves no scores.")
    show(steps := floors(card, work, ends, scores))
    product, _, plain, fused = steps.values()
    ask(f"Plain attention passes 4 times over {scores} of scores. How long at {dram}?",
        4 * scores / dram)
    ask(f"A layer of attention does {work}, and moves {ends} if its scores stay on the chip. What "
        f"is its floor at {peak} and {dram}?", fused)
    draw_on_the_roof(card, {"plain": work / traffic, "no scores moved": work / ends})
    by_context(card, model, context)

    if 2 * product > work / peak:
        observe(f"The scores are {percent(4 * scores / traffic)} of the traffic, though they are "
                f"neither input nor output. Without them, the floor is {times(plain / fused)} "
                "lower.")
    else:
        observe("This card's arithmetic is slow enough to hide the products' traffic. So only "
                f"softmax's can be saved, which is {percent(1 - fused / plain)} of the time.")
    observe("Twice the context takes four times the room for scores. Here one layer's are "
            f"{percent(scores / amount(card.usable_bytes, 'B'))} of the card's memory.")


def introduce_the_layer(model: Model, context: int) -> None:
    say(f"Take one layer, on {context:,} tokens. It has {model.heads} heads of {model.head_dim} "
        f"numbers for its queries and output, and {model.kv_heads} for its keys and values.")
    if differs := how_it_differs(model):
        say(f"{differs} We suppose a layer that sees every token, with its keys and values in "
            "full.")
    if model.latent_size:
        say("Its keys and values differ in length, so we count the mean of the two.")


def draw_on_the_roof(card: Card, intensities: dict[str, Quantity]) -> None:
    peak, dram = rates(card)
    marks = {name: (each, min(peak, dram * each)) for name, each in intensities.items()}
    title = f"Attention at its best on the {card.name}"
    draw(roof_chart("roof", title, {"DRAM": dram}, {"peak": peak}, marks))


def by_context(card: Card, model: Model, context: int) -> None:
    say("Is that worth mending? A layer also has weights to multiply by. Here are all three "
        "floors.")
    (peak, dram), rows = rates(card), []
    for n in sorted({512, 2048, 8192, 32768, context}):
        work = amount(2 * n * (model.params_read_per_token - model.output_params), "FLOP")
        read = amount(model.bytes_read(n, 16) - 2 * model.output_params, "B")
        rest = larger(work / peak, read / dram) / model.layers
        *_, plain, fused = floors(card, *one_layer(model, n)).values()
        saved = percent((plain - fused) / (rest + plain))
        rows.append([amount(n, digits=12), rest, plain, fused, saved])
    table(["Tokens", "Weights", "Plain attention", "No scores moved", "Of the layer, saved"], rows)
    if model.expert_layers:
        say("Even a short prompt waits to read nearly every expert, so the weights' floor is high.")
    if others := model.layers - model.attention_layers + model.limited_layers:
        say(f"In {others} of its {model.layers} layers, which are unlike ours, the saving may be "
            "less.")


def tiled(query: Array, k: Array, v: Array, tile: int) -> Trace:
    top, total, mix = -math.inf, 0.0, np.zeros(v.shape[1])
    for start in range(0, len(k), tile):
        scores = k[start : start + tile] @ query / math.sqrt(len(query))
        new_top = max(top, scores.max())
        shrink, top = math.exp(top - new_top), new_top
        grown = np.exp(scores - top)
        total = shrink * total + grown.sum()
        mix = shrink * mix + grown @ v[start : start + tile]
        yield top, shrink, total, *(mix / total)


def a_tile_at_a_time(card: Card, model: Model, context: int = CONTEXT) -> None:
    """Can the scores stay on the chip?

    Softmax seems to need a whole row of scores. It takes off the top one, so that exp cannot
    overflow, and it divides by the total. But both can be kept as we go. When a later tile brings a
    higher score, shrink what we have so far, as if that had been the top all along.
    """
    code(inspect.getsource(tiled), "python", "One query, with the keys a tile at a time")
    rows: list[list[Cell]] = []
    for words, step in zip(["the, cat", "saw, it"], tiled(Q[3], K, V, 2), strict=True):
        rows.append([words, *[amount(x, digits=3) for x in step[:3]], vector(np.array(step[3:]))])
    table(['For "it", after', "Top score", "Shrink", "Total", "Output so far"], rows)
    q, k, v = np.random.default_rng(0).normal(size=(3, 64, 8))
    ours = [list(tiled(q[i], k[: i + 1], v[: i + 1], 16))[-1][3:] for i in range(len(q))]
    agree = np.isclose(ours, attention(q, k, v)[0], rtol=0, atol=1e-12)
    say(f"Demo 1 gave {vector(attention(Q, K, V)[0][3])}. On 64 random tokens, in tiles of 16, "
        f"{agree.sum()} of {agree.size} numbers agree with its code to 12 places.")
    observe("This is FlashAttention. It is no approximation, as it works out every score that the "
            "mask leaves. Each tile of scores is made, used and forgotten inside one SM.")
    stop_without_attention(model, context)
    which_tile(card, model)


def which_tile(card: Card, model: Model) -> None:
    say("A thread block keeps a tile each of queries, keys and values in shared memory. How many "
        "tokens can a tile hold?")
    vectors, numbers = amount(3, "vectors/token"), amount(model.head_dim, "numbers/vector")
    a_token = vectors * numbers * amount(2, "B/number")
    shared = amount(card.block_shared_kib, "KiB")
    most = (shared / a_token).round_down()
    show({"For each token": a_token, "Room for": most})
    ask(f"A tile of queries, one of keys and one of values share {shared}. Heads are "
        f"{model.head_dim} numbers of 2 B. How many tokens can a tile have?",
        most, {3: "There are three tiles."})
    key = {"computed": Colour.ARITHMETIC, "computed, and then half masked": Colour.OVERHEAD}
    rows = [[("", Colour.ARITHMETIC)] * row + [("", Colour.OVERHEAD)] for row in range(8)]
    notes = ["← one block's work" * (row == 7) for row in range(8)]
    title = "The tiles of scores that are needed: queries down, and keys across"
    draw(Grid("tiles", title, rows, notes=notes, key=key))
    if most >= amount(16, "tokens"):
        observe(f"Tiles of {2 ** int(math.log2(float(most)))} tokens fit here. Each block takes "
                "one tile of queries, and reads all the earlier keys and values. Many read the "
                "same ones, so they count on L2.")
    else:
        observe("That is shorter than a tensor core's own tile, so the heads must be cut up too.")
    observe("Tiles bring a second saving, which has nothing to do with softmax. Those that the "
            "mask hides whole can be skipped, and they are nearly half.")


def real_kernels(card: Card, model: Model, context: int = CONTEXT) -> None:
    """How near to the floor does real attention get?

    The floor now counts only the products that the mask leaves. A real kernel loses what a GEMM
    does in lecture 3. It also has an exponential to work out for each score, and tensor cores
    cannot do that.
    """
    if reason := why_not(model, context):
        say(reason)
    else:
        the_floor_and_an_estimate(card, model, context)
    real_timings()
    newer_cards()


def real_timings() -> None:
    say("Here are some of the timings that the estimate was tuned on, from NVIDIA's "
        "aiconfigurator. Each is one layer, with 32 heads of 128.")
    rows: list[list[Cell]] = []
    for key, (batch, queries, keys, kv_heads), seconds in published.ATTENTIONS:
        timed_on = published.CARDS[key]
        time = attention_time(timed_on, batch, queries, keys, 32, kv_heads, 128)
        figures = [amount(x, "s") for x in (time.floor_seconds, time.seconds, seconds)]
        rows.append([timed_on.name, "prefill" if queries > 1 else "decode", batch, keys, *figures])
    table(["Card", "Step", "Batch", "Tokens", "Floor", "Estimate", "Measured"], rows)


def the_floor_and_an_estimate(card: Card, model: Model, context: int) -> None:
    time = attention_time(card, 1, context, context, model.heads, model.kv_heads, model.head_dim)
    (peak, dram), work = rates(card), amount(time.flops, "FLOP")
    floor = larger(amount(time.bytes, "B") / dram, work / peak)
    say(f"Here is demo 3's layer, on {context:,} tokens.")
    if model.limited_layers or model.recurrent_layers:
        say(f"It sees every token, which some or all of the layers of {model.name} do not.")
    if model.latent_size:
        say("We fill its cache with whole keys and values, though it really keeps far less.")
    show(Floor=floor)
    scores = amount(time.flops / (4 * model.head_dim), digits=3)
    each_sm = time.exponentials_per_clock
    clock = amount(card.peak_clock("fp16"), "Hz")
    ask(f"A layer has {scores} scores. Each of {card.sms:,} SMs does {each_sm:g} exponentials a "
        f"tick, at {clock}. How long do those take?", scores / (amount(each_sm) * card.sms * clock))
    if not card.sm.tensor_cores:
        return observe("Our estimate is for tensor cores, so this card gets only the floor.")

    products = amount(time.product_seconds, "s")
    exponentials = amount(time.exponential_seconds, "s")
    chip = (products + exponentials) / time.power_share
    bars = [
        Bar("products, as in a GEMM", products, Colour.ARITHMETIC),
        Bar("exponentials", exponentials, Colour.ARITHMETIC),
        Bar("the power limit", chip - (products + exponentials), Colour.POWER),
        Bar("DRAM time not hidden", amount(time.overlapped_seconds, "s") - chip, Colour.DRAM),
        Bar("filling the KV cache", amount(time.copy_seconds, "s"), Colour.DRAM),
        Bar("launches", amount(time.launch_seconds, "s"), Colour.OVERHEAD),
        Bar("all told", total := amount(time.seconds, "s")),
    ]
    draw(Bars("estimate", f"The estimate on the {card.name}", bars))
    if time.caveat:
        observe(f"Do not lean on the estimate of {total}: {time.caveat}.")
    else:
        observe(f"The estimate is {times(total / floor)} the floor. On an A100, an H100 and an "
                "L40S it was typically 7% off for large prefills, and 12% for large decodes. Small "
                "calls are harder.")


def newer_cards() -> None:
    say("""
        A score with heads of 128 takes 512 FLOP and one exponential. An SM does 16 exponentials a
        tick on all these cards. So here are the ticks that it needs for 16 scores. The last two
        columns are the part of the peak that is reached on the longest prompts; ours are 16,384
        tokens.
    """)
    rows: list[list[Cell]] = []
    for key, measured in published.LONG_PREFILL_SHARES.items():
        card = published.CARDS[key]
        time = attention_time(card, 8, 16384, 16384, 32, 8, 128)
        a_tick = 2 * card.sm.tensor_cores * card.sm.tensor_fma["fp16"]
        share = percent(time.floor_seconds / time.seconds)
        ticks = [16 * 512 / a_tick, 16 / time.exponentials_per_clock]
        rows.append([card.name, *ticks, share, percent(measured)])
    table(["Card", "Ticks of FLOP", "Ticks of exp", "Of peak: estimate", "Measured"], rows)
    observe("Tensor cores have doubled twice while exponentials stood still. So a newer card's "
            "peak is harder to reach, and the one engine timed here gets less of it on each.")
    observe("Kernels that overlap the exponentials with the products win much of that back. "
            "FlashAttention-3 reports 75% or more of the H100's peak, and FlashAttention-4 about "
            "71% of the B200's.")


if __name__ == "__main__":
    main()
