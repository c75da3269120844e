"""Lecture 7. Many GPUs: when is one not enough?

A job outgrows one GPU in two ways: it takes too long, or it does not fit. More GPUs cure both, but
they have to talk, over links far slower than their own DRAM.

How long would a model take to train? Will it run on two cards, and what does a slow link cost? We
count what the job needs, then what talking costs, and then try three ways to split the work.
"""

import inspect
from collections.abc import Iterator

from console import (
    Axis, Bar, Bars, Cell, Chart, Colour, Grid, Line, Quantity,
    amount, ask, code, draw, listed, observe, percent, run, say, show, table, times,
)
import numpy as np
from numpy.typing import NDArray

from gpumath import (
    Card, GpuMathError, Model,
    collective_time, gemm_time, published, read_model, training_memory, training_time,
)

Arrays = NDArray[np.int64]
Square = tuple[str, Colour] | None

DAY = amount(86_400, "s/day", 5)
LARGEST_BATCH = 10**8  # tokens; the largest published runs take some tens of millions
STAGES = ["nothing", "Adam's numbers", "gradients too", "weights too"]


def main() -> None:
    run(
        __doc__,
        [the_cost, does_it_fit, all_reduce, splitting_the_batch, splitting_matrices, the_pipeline],
        remember=[
            "Training takes about 6 FLOP for each weight that a token uses, and 16 bytes for "
            "every weight.",
            "A link is one more slope on the roofline, and the lowest. Give each GPU enough "
            "arithmetic for each byte that it sends.",
            "Large messages wait for bandwidth, and small ones for latency, which no number of "
            "GPUs divides.",
            "From a wire on the chip to a link between cards, the course has had one lesson: "
            "moving data costs more than computing with it.",
        ],
    )


def peak_of(card: Card) -> Quantity:
    return amount(card.peak_flops("fp16"), "FLOP/s")


def can_talk(card: Card, gpus: int) -> bool:
    """If not, it says why."""
    if gpus == 1:
        say("One GPU has nobody to talk to. Give --gpus 2 or more to see what that costs.")
        return False
    try:
        collective_time(card, "all_reduce", gpus, 0)
    except GpuMathError as unknown:
        say(f"We cannot say what that costs on this card, as {unknown}.")
        return False
    return True


def the_cost(card: Card, model: Model, context: int, gpus: int, tokens: float, mfu: float) -> None:
    """How long does training take?

    A token goes forward through the model at 2 FLOP a weight. Then its error goes backward, to find
    how each weight should change, which is called its gradient. That takes two more products of the
    same size: one for the gradient, and one to pass the error on. So it is 6 FLOP a weight in all.
    Lecture 6's attention is tripled in the same way, and by custom is counted with no mask.

    No run reaches the peak. The share of it that goes on those FLOP is called MFU, for model FLOP
    utilisation. It depends on the software, so we do not predict it: give yours with --mfu.
    """
    corpus, peak, share = amount(tokens, "tokens"), peak_of(card), percent(mfu, 3)
    say(f"We train {model.name} on {corpus}, with {amount(gpus, 'GPUs', 7)} at an MFU of {share}.")
    weights = amount(6, "FLOP/token") * model.active_params
    forward = training_time(card, model, 1, context=context).attention_flops / 3
    attention = 3 * amount(forward, "FLOP/token")
    work = weights + attention if context else weights
    speed = gpus * share * peak / work
    days = corpus / speed / DAY
    show({"Weights": weights} | ({f"Attention, at {context:,}": attention} if context else {}))
    show(Speed=speed, Time=days)
    ask(f"A token uses {model.active_params:,} weights. Leaving out attention, how many tokens a "
        f"second does one GPU of {peak} train on, at an MFU of {share}?",
        share * peak / weights,
        {3: "That is the forward pass alone.", 1 / mfu: "Only the MFU's share of the peak counts."})
    where_the_rule_bends(model, gpus * context)
    published_hours()


def where_the_rule_bends(model: Model, batch: int) -> None:
    if batch > LARGEST_BATCH:
        say(f"This is a what-if. Even one sequence for each GPU makes a batch of {batch:,} tokens, "
            "which is more than models are trained with.")
    if model.expert_layers:
        observe("This is a mixture of experts, so only the weights that a token uses cost FLOP.")
    elif not model.layers:
        observe("Only this model's size is known, so attention is left out.")
    if model.recurrent_layers:
        observe("Its recurrent layers are counted at their least, and real kernels for them do "
                "more.")


def published_hours() -> None:
    say("Meta has published its own bills, for 2 trillion tokens with Llama 2, and 15 trillion "
        "with Llama 3. Here they are beside the usual napkin: 6 FLOP a weight at 40%, with "
        "attention left out.")
    rows: list[list[Cell]] = []
    for name, key, tokens, hours in published.TRAININGS:
        card = published.CARDS[key]
        ours = training_time(card, read_model(name), tokens).gpu_hours
        rows.append([name, card.name, round(ours, -3), hours, percent(ours / hours, 3)])
    table(["Model", "Card", "Our GPU-hours", "Meta's", "Ours over theirs"], rows)
    observe("The napkin gets Llama 2's bill to within about 7%. It falls well short of Llama 3's, "
            "and Meta does not say what those hours include.")
    observe("With MosaicML's code, most runs reach an MFU of 44 to 58% on A100s, and 32 to 44% on "
            "H100s. A higher peak is harder to feed.")


def does_it_fit(card: Card, model: Model, context: int, gpus: int) -> None:
    """Does it fit?

    Training keeps a weight and its gradient, in 2 bytes each. The optimiser, Adam, adds three fp32
    numbers: two running averages, and an exact copy of the weight that small changes are not lost
    in.

    Every GPU could keep all that. Or each can keep a slice, and fetch the rest when it is needed.
    That is called sharding. ZeRO is the scheme that does it, in up to three stages, and FSDP is
    PyTorch's version.
    """
    room = amount(card.usable_bytes, "B")
    offers = "offers programs" if card.usable_is_known else "has, before the driver takes its part,"
    say(f"This card {offers} {room.to('GiB')}, which is {room}.")
    state = (amount(2, "B") + amount(2, "B") + amount(12, "B")) * model.params
    show({"On one GPU": state, "GPUs that it would fill": state / room})
    ask(f"Training takes 16 B for each of {model.params:,} parameters. How many cards' worth is "
        f"that, at {room} each? Keep the fraction.", state / room)
    sharding(model, gpus)

    observe("Stages 1 and 2 send no more bytes than stage 0. Stage 3 has to fetch the weights for "
            "each pass.")
    if model.is_quantised:
        observe("This checkpoint is quantised, but to train it you need the wide numbers above.")
    if context:
        activations(model, context)
    the_lightest_plan(room, model, context, gpus)


def sharding(model: Model, gpus: int) -> None:
    bars, rows = [], list[list[Cell]]()
    for stage, sharded in enumerate(STAGES):
        kept = training_memory(model, gpus, stage)
        papers = training_memory(read_model("7.5B"), 64, stage)
        parts = [Bar("weights", amount(kept.weight_bytes, "B"), Colour.DRAM),
                 Bar("gradients", amount(kept.gradient_bytes, "B"), Colour.FOCUS),
                 Bar("Adam", amount(kept.optimiser_bytes, "B"), Colour.PLAIN)]
        bars.append(Bar(f"stage {stage}", parts))
        rows.append([stage, sharded, *[amount(x.state_bytes, "B", 3) for x in (kept, papers)]])
    draw(Bars("sharding", "What one GPU keeps", bars))
    table(["Stage", "Sharded", f"{model.name} on {gpus:,}", "ZeRO's example: 7.5B on 64"], rows)


def activations(model: Model, context: int) -> None:
    say("The backward pass also needs what each layer computed on the way forward, called its "
        f"activations. Between layers a token is a vector, here of {model.width:,} numbers, which "
        "is called the hidden size. Korthikanti and others found that a layer of GPT-3 keeps 34 "
        "bytes for each of those, and 5 for each attention score. FlashAttention drops the scores. "
        "Or keep only each layer's input, and recompute the rest at the cost of a second forward "
        f"pass. For one sequence of {context:,} tokens:")
    tokens, layers = amount(context, "tokens", 10), amount(model.layers, "layers")
    fused = amount(34, "B/token/layer") * model.width * tokens * layers
    attending = amount(model.attention_layers, "layers")
    scores = amount(5, "B/layer") * model.heads * amount(context, digits=10) ** 2 * attending
    inputs = amount(2, "B/token/layer") * model.width * tokens * layers
    show({"With FlashAttention": fused, "Without": fused + scores, "Recomputing": inputs})
    kinds = {"experts": model.expert_layers, "recurrent layers": model.recurrent_layers}
    if unlike := [kind for kind, layers in kinds.items() if layers]:
        observe(f"{model.name} has {listed(unlike)}, and GPT-3 has none. So take its activations "
                "as a rough size at best. They were never checked against a run.")
    else:
        observe("The activations are those of GPT-3's kind of layer, and this model's may differ. "
                "They are arithmetic only, never checked against a run.")


def the_lightest_plan(room: Quantity, model: Model, context: int, gpus: int) -> None:
    """Stage 3 and recomputing also need room for the one layer that is being worked on."""
    ways = {"fused": "without recomputing", "recomputed": "if it recomputes"}
    plans = [(kept, stage) for kept in ways for stage in range(4)]
    for kept, stage in plans:
        need = amount(training_memory(model, gpus, stage, 1, context, kept).bytes, "B")
        if need <= room and not context:
            return observe(f"Activations aside, it fits at stage {stage}, in {need} of {room}.")
        if need <= room:
            return observe(f"With FlashAttention and one sequence a GPU, it fits at stage {stage} "
                           f"{ways[kept]}, in {need} of {room}. The program's own buffers are "
                           "extra.")
    observe(f"It does not fit. At best each card needs {need}, and it has {room}.")


def ring(arrays: Arrays) -> Iterator[tuple[Arrays, Arrays]]:
    n = len(arrays)
    gpu = np.arange(n)
    right = (gpu + 1) % n
    for step in range(2 * (n - 1)):
        piece = (gpu - step) % n
        if step < n - 1:
            arrays[right, piece] += arrays[gpu, piece]
        else:
            arrays[right, piece] = arrays[gpu, piece]
        yield arrays.copy(), np.roll(piece, 1)


def all_reduce(card: Card, model: Model, gpus: int, network: float | None) -> None:
    """How do GPUs add up their results?

    Each GPU has an array, and all of them need the sum. That is called an all-reduce. To send
    everything to one GPU would jam its link. So stand them in a ring, and cut the array into as
    many pieces as there are GPUs. At each step, every GPU passes one piece to its neighbour.
    """
    code(inspect.getsource(ring), "python", "Each row of the arrays is one GPU's")
    start = np.array([[1, 0, 2, 1], [2, 1, 3, 0], [0, 2, 2, 1], [1, 2, 1, 1]])
    steps = [(start, np.full(4, -1)), *ring(start.copy())]
    draw(ring_picture("adding", "On the first lap, a GPU adds what it is sent", steps, range(4)))
    draw(ring_picture("copying", "On the second, the finished sums go round", steps, range(3, 7)))
    sums = start.sum(axis=0)
    say(f"Added the plain way, the sum is {sums.tolist()}. {(steps[-1][0] == sums).all(1).sum()} "
        "of the 4 GPUs hold it.")
    observe("In a ring of n, each GPU takes 2(n - 1) steps, and sends 1/n of the array in each. So "
            "however long the ring, it sends less than twice the array.")
    if can_talk(card, gpus):
        its_time(card, amount(2 * model.params, "B"), gpus, network)
    real_all_reduces()


def ring_picture(name: str, title: str, steps: list[tuple[Arrays, Arrays]], shown: range) -> Grid:
    rows: list[list[Square]] = [[] for _ in range(4)]
    for arrays, arrived in (steps[step] for step in shown):
        for gpu, row in enumerate(rows):
            row += [(f"[{x}]", Colour.FOCUS) if piece == arrived[gpu] else (f"{x} ", Colour.PLAIN)
                    for piece, x in enumerate(arrays[gpu])]
            row.append(None)
    headings = {5 * i: f"step {step}" if step else "at first" for i, step in enumerate(shown)}
    labels = [f"GPU {gpu}" for gpu in range(4)]
    return Grid(name, f"{title}, marked [ ]", [row[:-1] for row in rows], labels, headings=headings)


def its_time(card: Card, size: Quantity, gpus: int, network: float | None) -> None:
    time = collective_time(card, "all_reduce", gpus, float(size), network)
    link = amount(time.bandwidth, "B/s")
    say(f"Now add up the model's gradients, {size}, on {gpus:,} GPUs over {time.via}. That takes "
        f"{time.steps:,} steps. Some machines join their GPUs through a switch that does the "
        "adding, and needs no ring. Even then each GPU must send its array once, and that is the "
        "floor.")
    if time.exit_bandwidth > time.bandwidth:
        say("So must each group that a bridge joins, and it can use all its cards' slots at once.")
    floor = size / amount(time.exit_bandwidth, "B/s")
    round_the_ring = time.steps * (size / gpus) / link
    show({"Floor": floor, "The ring": round_the_ring})
    ask(f"{gpus:,} GPUs all-reduce {size} round a ring, at {link} each way. Leaving out all "
        "waiting, how long does it take?",
        round_the_ring, {0.5: "The ring goes round twice."})
    if gpus > (card.link_gpus or 8) and not network:
        say("That supposes that every link is as fast. The network between machines is usually far "
            "slower. Give its speed with --network.")
    if time.seconds is None:
        return observe(f"We give no estimate here, because {time.caveat}.")
    waits = amount(time.wait_seconds, "s")
    say("A real ring sustains only part of the link's speed. It also waits, once to start and "
        f"again at each step, for {waits} in all.")
    show(Estimate=waits + round_the_ring / percent(time.link_share))


def real_all_reduces() -> None:
    say("The estimate's three constants were fitted to NVIDIA's timings, which include these.")
    a100, timed = published.CARDS["a100"], published.A100_ALL_REDUCES
    ours = [(size, collective_time(a100, "all_reduce", 8, size)) for size, _ in timed]
    floors = [(size / 1e6, time.floor_seconds * 1e6) for size, time in ours]
    estimates = [(size / 1e6, (time.seconds or 0) * 1e6) for size, time in ours]
    lines = [
        Line("floor", floors, ".", colour=Colour.PLAIN, dashed=True),
        Line("estimate", estimates, colour=Colour.PLAIN),
        Line("measured", [(size / 1e6, t * 1e6) for size, t in timed], "o", True, Colour.DRAM),
    ]
    title = "An all-reduce on eight A100s"
    draw(Chart("all-reduce", title, Axis("array, MB"), Axis("time, µs", low=1), lines))
    rows: list[list[Cell]] = []
    for key, gpus, seconds in published.LARGE_ALL_REDUCES:
        time = collective_time(published.CARDS[key], "all_reduce", gpus, 2**29)
        figures = [amount(x, "s") if x else "none"
                   for x in (time.floor_seconds, time.seconds, seconds)]
        rows.append([f"{gpus} × {published.CARDS[key].name}", time.via, *figures])
    table(["512 MiB on", "Over", "Floor", "Estimate", "Measured"], rows)
    observe("On those A100s, size hardly matters below a megabyte. The time there is latency.")
    observe("PCIe is slow for two cards. For more, they may share one path through the host.")


def splitting_the_batch(card: Card, cards: list[Card], model: Model, gpus: int,
                        network: float | None) -> None:
    """When does splitting the batch pay?

    The simplest split gives each GPU the whole model and its own tokens, and is called data
    parallelism. Before the weights can change, the gradients need an all-reduce. That can run
    while the backward pass is still working, so it is hidden if the backward pass takes longer.
    """
    if can_talk(card, gpus):
        tokens_to_hide_it(card, model, gpus, network)
    say("""
        If a token uses every weight, each costs it 4 FLOP going backward. In a long ring, each
        costs nearly 4 bytes to send. So the answer tends to the peak over the link's bandwidth,
        like a ridge:
    """)
    rows: list[list[Cell]] = []
    for each in cards:
        if each.link_gb_s or each.pcie_gb_s:
            eight = collective_time(each, "all_reduce", 8, 0)  # a bridge cannot make a long ring
            via, speed = eight.via, eight.bandwidth / 1e9
            link = amount(speed, "GB/s")
            rows.append([each.name, peak_of(each), via, link, round(float(peak_of(each) / link))])
    table(["Card", "Peak", "Link", "One way", "Tokens a GPU"], rows)
    observe("With too few tokens in a step, a GPU waits for its link. But the whole batch cannot "
            "grow for ever and still train well, so this limits how many GPUs can share it.")
    observe("This is arithmetic at the full rates, and was never checked against a run.")


def tokens_to_hide_it(card: Card, model: Model, gpus: int, network: float | None) -> None:
    time = collective_time(card, "all_reduce", gpus, 2 * model.params, network)
    link, gradients = amount(time.bandwidth, "B/s"), amount(2, "B") * model.params
    backward = amount(4, "FLOP/token") * model.active_params / peak_of(card)
    sending = time.steps * (gradients / gpus) / link
    say(f"For {model.name}, on {gpus:,} GPUs over {time.via}:")
    show({"Backward": backward, "The ring": sending, "Equal at": sending / backward})
    if_the_state_does_not_fit(card, model, gpus)
    ask(f"A GPU does {peak_of(card)}, and sends {link}. It has to send 4 B for each weight, during "
        "a backward pass of 4 FLOP for each weight and token. How many tokens does it take to hide "
        "the sending?", amount(4, "B") / link / (amount(4, "FLOP/token") / peak_of(card)))
    if time.caveat:
        observe(f"The real ring may be far slower, because {time.caveat}.")
    if model.expert_layers:
        observe("Every expert's gradients are sent, though a token uses few. So this model needs "
                f"{times(model.params / model.active_params)} the tokens of one that has no "
                "experts.")


def if_the_state_does_not_fit(card: Card, model: Model, gpus: int) -> None:
    whole_weights, sharded = (training_memory(model, gpus, stage).bytes for stage in (2, 3))
    if sharded > card.usable_bytes:
        say("This is a what-if, as these cards cannot hold training's state however it is sharded. "
            "See demo 2.")
    elif whole_weights > card.usable_bytes:
        say("To hold training's state, these cards must shard the weights too, as in demo 2's "
            "stage 3. That sends half as much again.")


def splitting_matrices(card: Card, model: Model, gpus: int, network: float | None,
                       weight_bits: float | None = None) -> None:
    """Can more GPUs write faster for one user?

    Decode waits for the weights, so give each GPU a slice of every matrix, with whole heads in it.
    They all read at once. That is called tensor parallelism. Its price is two all-reduces in every
    layer, one after attention and one after the rest. Each is tiny, and nothing can hide it.
    """
    heads, shared = model.heads, model.kv_heads
    if heads % gpus or (shared % gpus and gpus % shared):
        ways = [n for n in range(1, heads + 1) if not (heads % n or (shared % n and n % shared))]
        observe(f"{gpus:,} GPUs cannot share the {heads} heads and {shared} KV heads of "
                f"{model.name} evenly. Give --gpus one of {', '.join(map(str, ways))}.")
    else:
        your_split(card, model, gpus, weight_bits)
        its_estimate(card, model, gpus, weight_bits, network)
    real_splits()


def real_splits() -> None:
    say("Here is Llama-2-70B on A100s, beside the runs of Meta's gpt-fast. Nothing was fitted to "
        "them.")
    a100, llama, rows = published.CARDS["a100"], read_model("Llama-2-70B"), []
    for n, speed in published.SPLIT_DECODES:
        parts = split_step(a100, llama, n)
        figures = [*parts.values(), sum(parts.values(), amount(0, "s")), amount(1 / speed, "s")]
        rows.append([amount(n), *[each.to("ms", 3) for each in figures]])
    table(["GPUs", *parts, "Estimate", "Measured"], rows)
    observe("Only the reading is divided. The launches stay, and the all-reduces grow, so each "
            "doubling of the GPUs gains less than the last.")


def your_split(card: Card, model: Model, gpus: int, bits: float | None) -> None:
    width = amount(8 * model.bytes_stored(bits) / model.params, "bits", 3)
    say(f"Take {model.name} at {width} a weight, on {amount(gpus, 'GPUs', 7)}, with a context too "
        "short to count.")
    if model.latent_size and gpus > 1:
        say("Its cache cannot be split by heads, so every GPU keeps the whole latent.")
    elif gpus > model.kv_heads > 0:
        say(f"It has {model.kv_heads} KV heads, so {gpus // model.kv_heads} GPUs keep each one.")
    read, dram = amount(model.bytes_read(1, bits), "B"), amount(card.dram_gb_s, "GB/s")
    held, room = amount(model.bytes_stored(bits), "B") / gpus, amount(card.usable_bytes, "B")
    floor = read / gpus / dram
    show({"Weights on each": held, "Floor": floor})
    ask(f"A token reads {read}, spread over {amount(gpus, 'GPUs', 7)} of {dram}. What is its "
        "floor?", floor)
    if held > room:
        observe(f"{model.name} does not fit, as a card has {room}. Try more --gpus, or fewer "
                "--weight-bits.")
    else:
        observe(f"{model.name} fits, and leaves {room - held} of a card for the KV cache and the "
                "rest.")


def split_step(card: Card, model: Model, gpus: int,
               bits: float | None = None) -> dict[str, Quantity]:
    """One token's time. As in gpt-fast, every GPU keeps the whole of the output matrix."""
    usual, layers = gemm_time(card, 1, 1, 1), amount(model.layers)
    output = amount(model.output_params * (bits or 16) / 8, "B")
    in_layers = amount(model.bytes_read(1, bits) - float(output), "B")
    dram = percent(usual.dram_share) * amount(card.dram_gb_s, "GB/s")
    talk = collective_time(card, "all_reduce", gpus, 2 * model.width).seconds or 0
    return {
        "Reading": (in_layers / gpus + output) / dram,
        "Launches": layers * 4 * amount(usual.launch_seconds, "s"),
        "All-reduces": layers * 2 * amount(talk, "s"),
    }


def why_no_estimate(card: Card, model: Model, gpus: int, network: float | None) -> str | None:
    if not model.layers:
        return "only the model's size is known"
    if model.expert_layers or model.recurrent_layers:
        return "layers with experts or a recurrent state need other kernels and other messages"
    if not card.sm.tensor_cores or card.why_no_cuda:
        return "our estimate was checked only on NVIDIA's cards with tensor cores"
    try:
        return collective_time(card, "all_reduce", gpus, 0, network).caveat
    except GpuMathError as unknown:
        return str(unknown)


def its_estimate(card: Card, model: Model, gpus: int, bits: float | None,
                 network: float | None) -> None:
    if reason := why_no_estimate(card, model, gpus, network):
        return observe(f"We give only the floor here, because {reason}.")
    parts = split_step(card, model, gpus, bits)
    if model.bytes_stored(bits) < 2 * model.params:
        show({"The all-reduces add": parts["All-reduces"]})
        return observe("Narrow weights have to be unpacked, so we give no estimate of the whole. "
                       "In lecture 3, 4-bit engines reached a third to a half of the floor's "
                       "speed.")
    say("""
        A well-tuned engine reads at the rate that a GEMM sustains, and launches four kernels a
        layer. Each GPU reads a slice of the layers, and the whole of the last matrix, which picks
        the next token.
    """)
    step = sum(parts.values(), 0)
    show(parts | {"Estimate": step, "Speed": amount(1, "tokens") / step})


def schedule(stages: int, pieces: int) -> list[list[Square]]:
    """All go forward, and then all go back, which takes twice as long."""
    forward = pieces + stages - 1
    idle: list[Square] = [(".", Colour.OVERHEAD)]
    rows = [idle * 3 * forward for _ in range(stages)]
    for stage, row in enumerate(rows):
        for piece in range(pieces):
            back = forward + 2 * (stages - 1 - stage + piece)
            row[stage + piece] = ("abcdef"[piece], Colour.ARITHMETIC)
            row[back] = row[back + 1] = ("ABCDEF"[piece], Colour.ARITHMETIC)
    return rows


def the_pipeline(card: Card, model: Model, gpus: int, micro_batches: int) -> None:
    """What if each GPU takes some of the layers?

    Then a GPU only passes each token's vector on to the next, which is little to send. That is
    called pipeline parallelism. But it must wait for the GPU before it. So cut the batch into
    pieces, called micro-batches, and start each as soon as the last has moved on.
    """
    rows = schedule(4, 6)
    title = "Six pieces: a is forward, A is backward, and a dot is idle"
    draw(Grid("pipeline", title, rows, [f"GPU {n}" for n in range(4)], headings={0: "time"}))
    idle = rows[0].count((".", Colour.OVERHEAD))
    say("The idle time is called the bubble. Going backward takes twice as long, so each capital "
        "comes twice. The last GPU waits while the first piece passes through all the others, so "
        "idle time over busy time is (GPUs - 1) / pieces.")
    show({"Idle over busy": percent(amount(idle) / (len(rows[0]) - idle)),
          "By the formula": percent((amount(4) - 1) / 6)})
    if gpus > model.layers > 0:
        observe(f"{model.name} has {model.layers} layers, too few for {gpus:,} GPUs in one "
                "pipeline.")
    else:
        your_pipeline(card, model, gpus, micro_batches)
    table(["Split", "What a GPU sends", "It loses to", "Use it"],
          [["the batch", "all gradients, once a step", "few tokens a GPU", "first, with sharding"],
           ["each matrix", "vectors, in every layer", "latency", "within one machine"],
           ["the layers", "vectors, once a pass", "the bubble", "over slow links"]])
    observe("One user's decode is a single piece. A pipeline lets it fit, and makes it no faster.")
    observe("The bubble is arithmetic only, for equal loads, and was never checked against a run.")


def your_pipeline(card: Card, model: Model, gpus: int, pieces: int) -> None:
    bubble = percent((amount(gpus) - 1) / pieces)
    best = peak_of(card) / (1 + bubble)
    say(f"Now take {amount(gpus, 'GPUs', 7)}, and {amount(pieces, 'pieces', 7)}.")
    show({"Bubble": bubble, "Best speed of each": best})
    ask(f"A pipeline has {amount(gpus, 'GPUs', 7)} of {peak_of(card)}, and {pieces:,} "
        "micro-batches. What is the most that each can average?", best)
    if model.layers % gpus:
        observe(f"The {model.layers} layers of {model.name} do not divide by {gpus:,}, so all wait "
                "for the GPU that has most.")
    elif model.recurrent_layers or model.limited_layers:
        observe("This model's layers are not all alike, so give each GPU the same mix of them.")
    elif gpus > 1:
        observe("More --micro-batches shrink the bubble, but make each one's products smaller.")


if __name__ == "__main__":
    main()
