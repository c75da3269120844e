"""Lecture 7. Many GPUs: when is one not enough?

A job outgrows one GPU in two ways: it takes too long, or it does not fit. More GPUs cure both, but
they have to talk, over links far slower than their own DRAM.

How long would a model take to train? Will it run on two cards, and what does a slow link cost? We
count what the job needs, then what talking costs, and then try three ways to split the work. Last
come the two questions that are asked most: can I fine-tune it, and how many users can I serve?
"""

import inspect
from bisect import bisect_left
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from console import (
    Axis, Bar, Bars, Cell, Chart, Colour, Grid, Line, Quantity,
    amount, ask, code, draw, listed, observe, percent, run, say, show, stop, table, times,
)
import numpy as np
from numpy.typing import NDArray

from gpumath import (
    Card, GpuMathError, Model, Serving,
    collective_time, decode_step, gemm_time, published, read_model, training_memory, training_time,
)

Arrays = NDArray[np.int64]
Square = tuple[str, Colour] | None

DAY = amount(86_400, "s/day", 5)
LARGEST_BATCH = 10**8  # tokens; the largest published runs take some tens of millions
STAGES = ["nothing", "Adam's numbers", "gradients too", "weights too"]
COMFORTABLE = 0.9  # of a card's memory. CUDA's own needs and the allocator's gaps take the rest
PARTS = {
    "weights": Colour.DRAM, "gradients": Colour.FOCUS, "Adam": Colour.POWER,
    "activations": Colour.SRAM, "logits": Colour.ARITHMETIC, "working space": Colour.OVERHEAD,
}


def main() -> None:
    run(
        __doc__,
        [the_cost, does_it_fit, all_reduce, splitting_the_batch, splitting_matrices, the_pipeline,
         fine_tuning, how_many_users],
        remember=[
            "Training takes about 6 FLOP for each weight that a token uses, and 16 bytes for "
            "every weight. At a long context, activations and logits take more than that.",
            "A link is one more slope on the roofline, and the lowest. Give each GPU enough "
            "arithmetic for each byte that it sends.",
            "Large messages wait for bandwidth, and small ones for latency, which no number of "
            "GPUs divides.",
            "LoRA shrinks the state and not the activations. In serving, what the weights leave "
            "goes to users' caches.",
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
    A table that is only looked up in costs nothing, and lecture 6's attention is tripled too.

    No run reaches the peak. The share of it that goes on those FLOP is called MFU, for model FLOP
    utilisation. It depends on the software, so we do not predict it: give yours with --mfu.
    """
    corpus, peak, share = amount(tokens, "tokens"), peak_of(card), percent(mfu, 3)
    say(f"We train {model.name} on {corpus}, with {amount(gpus, 'GPUs', 7)} at an MFU of {share}.")
    weights = amount(6, "FLOP/token") * model.params_read_per_token
    forward = training_time(card, model, 1, context=context).attention_flops / 3
    attention = 3 * amount(forward, "FLOP/token")
    work = weights + attention if context else weights
    speed = gpus * share * peak / work
    days = corpus / speed / DAY
    show({"Weights": weights} | ({f"Attention, at {context:,}": attention} if context else {}))
    show(Speed=speed, Time=days)
    ask(f"A token uses {model.params_read_per_token:,} weights. Leaving out attention, how many "
        f"tokens a second does one GPU of {peak} train on, at an MFU of {share}?",
        share * peak / weights,
        {3: "That is the forward pass alone.", 1 / mfu: "Only the MFU's share of the peak counts."})
    if context:
        the_other_custom(card, model, context, share)
    where_the_rule_bends(model, gpus * context)
    published_hours()


def the_other_custom(card: Card, model: Model, context: int, share: Quantity) -> None:
    both = training_time(card, model, 1, context=context)
    masked = amount(both.masked_flops_per_token, "FLOP/token")
    say("We count attention as if there were no mask, as PaLM's authors did. Others leave out the "
        f"pairs that the mask hides, and count {masked} in all. So the same run has two MFUs. Ask "
        "which is meant.")
    unmasked = amount(both.flops_per_token, "FLOP/token")
    show({"MFU, by the other custom": percent(share * masked / unmasked, 3)})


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


class Job(NamedTuple):
    """What training_memory is asked."""

    model: Model
    gpus: int = 1
    stage: int = 0
    batch: int = 1
    context: int = 0
    activations: str = "fused"
    lora_rank: int | None = None
    weight_bits: float | None = None
    loss_in_pieces: bool = False

    @property
    def need(self) -> float:
        return training_memory(*self).bytes

    @property
    def ledger(self) -> dict[str, Quantity]:
        kept = training_memory(*self)
        sizes = [kept.weight_bytes, kept.gradient_bytes, kept.optimiser_bytes,
                 kept.activation_bytes, kept.logit_bytes, kept.working_bytes]
        return {part: amount(size, "B", 3) for part, size in zip(PARTS, sizes, strict=True)}

    @property
    def thrifty(self) -> "Job":
        return self._replace(activations="recomputed", loss_in_pieces=True)


def verdict(need: float, card: Card) -> str:
    if need > card.usable_bytes:
        return "does not fit"
    return "fits" if need <= COMFORTABLE * card.usable_bytes else "is too close to call"


def fits(job: Job, card: Card) -> bool:
    return verdict(job.need, card) == "fits"


def say_if_too_long(model: Model, context: int) -> None:
    if context > (model.max_positions or context):
        say(f"The model itself stops at {model.max_positions:,} tokens, so this is a what-if.")


def say_the_room(card: Card, why: str = "") -> Quantity:
    room = amount(card.usable_bytes, "B")
    offers = "offers programs" if card.usable_is_known else "has, before the driver takes its part,"
    say(f"This card {offers} {room.to('GiB')}, which is {room}. {why}A job fits only if it leaves "
        f"a tenth free, which means {COMFORTABLE * room} or less.")
    return room


def does_it_fit(card: Card, model: Model, context: int, gpus: int, batch: int) -> None:
    """Does it fit?

    Training keeps a weight and its gradient, in 2 bytes each. The optimiser, Adam, adds three fp32
    numbers: two running averages, and an exact copy of the weight that small changes are not lost
    in. Together those are called the state.
    """
    state = (amount(2, "B") + amount(2, "B") + amount(12, "B")) * model.params
    show(State=state)
    job = Job(model, gpus, batch=batch, context=context)
    if context:
        activations_and_logits(job)
    sharding(model, gpus)
    room = say_the_room(card, "The runtime takes some of that, and gaps lose more. ")
    ask(f"Training's state takes 16 B for each of {model.params:,} parameters. How many cards' "
        f"worth is that, at {room} each? Keep the fraction.", state / room)

    changes, changed = next(((c, j) for c, j in cheapest_first(job) if fits(j, card)), ([], job))
    draw_ledgers("ledger", {"as it is": job} | ({"changed": changed} if changes else {}), card)
    aside = "As it is" if context else "Activations and logits aside"
    observe(f"{aside}, each GPU needs {amount(job.need, 'B')} of its {room}, so the job "
            f"{verdict(job.need, card)}.")
    if changes:
        observe(f"The cheapest way to make it fit is {listed(changes)}. Then it needs "
                f"{amount(changed.need, 'B')}.")
    elif not fits(job, card):
        the_last_resort(job._replace(stage=3, batch=1).thrifty, card, batch)
    how_far_to_trust_it(job, card)


def activations_and_logits(job: Job) -> None:
    model, tokens = job.model, job.batch * amount(job.context, "tokens", 10)
    say("The backward pass also needs what each layer computed on the way forward, called its "
        f"activations. Between layers a token is a vector, here of {model.width:,} numbers, which "
        "is called the hidden size. A layer keeps many such vectors, and wider ones too. Then the "
        f"last matrix gives every token a score for each of the {model.vocabulary:,} that could "
        "come next. Those scores are called logits, and the loss keeps them in fp32.")
    each = training_memory(model, context=1).activation_bytes / model.layers
    say(f"Each GPU takes a batch of {job.batch:,}, with {job.context:,} tokens in a sequence:")
    show(Activations=amount(each, "B/token/layer", 7) * amount(model.layers, "layers") * tokens,
         Logits=amount(4, "B/token") * model.vocabulary * tokens)
    say("""
        Going backward, the loss needs twice that again for a moment, which is most of our working
        space. Both can be cut. Take the loss in pieces, of 1,024 tokens say, and only one piece's
        logits exist at a time. Or keep only each layer's input, and recompute the rest when it is
        needed. That is also called gradient checkpointing, and takes a third more time.
    """)


def sharding(model: Model, gpus: int) -> None:
    say("""
        Every GPU could keep the whole state. Or each can keep a slice, and fetch the rest when it
        is needed. That is called sharding. ZeRO is the scheme that does it, in up to three stages,
        and FSDP is PyTorch's version. Stages 1 and 2 send no more bytes than stage 0. Stage 3 has
        to fetch the weights for each pass.
    """)
    cases = {f"{model.name} on {gpus:,}": (model, gpus),
             "ZeRO's example: 7.5B on 64": (read_model("7.5B"), 64)}
    table(["Stage", "Sharded", *cases],
          [[stage, sharded, *[amount(training_memory(*case, stage).state_bytes, "B", 3)
                              for case in cases.values()]] for stage, sharded in enumerate(STAGES)])


def cheapest_first(job: Job) -> Iterator[tuple[list[str], Job]]:
    """Every mix of the changes, in order of the speed that they cost."""
    stages = range(4 if job.gpus > 1 else 1)
    for recompute, is_3, one, pieces, stage in product(*[[False, True]] * 4, stages):
        changes = {
            "to take the loss in pieces": pieces,
            f"to shard at stage {stage}": stage,
            "to take one sequence at a time, adding up their gradients": one and job.batch > 1,
            "to recompute the activations": recompute,
        }
        if is_3 == (stage == 3):
            yield [name for name, is_made in changes.items() if is_made], job._replace(
                stage=stage, batch=1 if one else job.batch, loss_in_pieces=bool(pieces),
                activations="recomputed" if recompute else "fused")


def the_last_resort(least: Job, card: Card, batch: int) -> None:
    cures = []
    if longest := longest_context(least, card):
        cures.append(f"with --context {longest}")
    if more := [n for n in (2**k for k in range(21)) if fits(least._replace(gpus=n), card)]:
        cures.append(f"with --gpus {more[0]}")
    alone = ", and one sequence at a time," * (batch > 1)
    observe(f"With every saving at once{alone} it needs {amount(least.need, 'B')}, and "
            f"{verdict(least.need, card)}. "
            + (f"With those savings it would fit {listed(cures, 'or')}. " if cures else "")
            + "Demo 7 tries training only a small part.")


def longest_context(job: Job, card: Card) -> int:
    """That fits, and that the model can take. It is 0 if none does."""
    limit = (job.model.max_positions or 2**20) if job.model.layers else 0
    return bisect_left(range(1, limit + 1), True,
                       key=lambda tokens: not fits(job._replace(context=tokens), card))


def draw_ledgers(name: str, jobs: dict[str, Job], card: Card) -> None:
    ledgers = {label: job.ledger for label, job in jobs.items()}
    bars = [Bar(label, [Bar(part, size, PARTS[part]) for part, size in ledger.items()])
            for label, ledger in ledgers.items()]
    room = Bar("the card", amount(card.usable_bytes, "B"), Colour.PLAIN)
    draw(Bars(name, "What one GPU holds", [*bars, room]))
    rows: list[list[Cell]] = [[part, *(each[part] for each in ledgers.values())] for part in PARTS]
    table(["Part", *(label[0].upper() + label[1:] for label in jobs)],
          [*rows, ["in all", *(amount(job.need, "B", 3) for job in jobs.values())]])


def how_far_to_trust_it(job: Job, card: Card) -> None:
    say_if_too_long(job.model, job.context)
    if job.context and not card.has_tensor("bf16"):
        say("This card has no tensor cores for bf16, so FlashAttention-2 may not run on it. Unless "
            "your attention is fused some other way, its scores will come on top of all this.")
    if not job.context:
        observe("For activations and logits, give a context, and a model's name or config.json.")
    elif job.model.unchecked:
        observe(f"Our count of activations is unchecked for {listed(job.model.unchecked)}, which "
                f"{job.model.name} has. It may be far too low, so do not lean on a close fit.")
    else:
        observe("The activations are what plain PyTorch kept on a CPU, with fused attention and no "
                "padding. Compiling keeps less. The whole has not been checked on a GPU.")
    if job.model.is_quantised and not job.lora_rank:
        observe("This checkpoint is quantised, but to train it you need the wide numbers above.")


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
        say("We suppose that you have this card's link, which joins only a few cards. Each such "
            "group must send the array once too, and can use all its cards' PCIe slots at once.")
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
    if time.is_by_switch:
        say("These cards have such a switch. A GPU sends it the array, and then its own piece of "
            f"the sum, at about 60% of the link's speed. It also waits, for {waits} in all.")
        show(Estimate=waits + (size + size / gpus) / link / percent(0.6))
    else:
        say("A real ring sustains only part of the link's speed. It also waits, once to start and "
            f"again at each step, for {waits} in all.")
        show(Estimate=waits + round_the_ring / percent(time.link_share))


def real_all_reduces() -> None:
    say("Where we give an estimate, its constants come from NVIDIA's timings, such as these.")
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
    backward = amount(4, "FLOP/token") * model.params_read_per_token / peak_of(card)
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
                f"{times(model.params / model.params_read_per_token)} the tokens of one that has "
                "no experts.")


def if_the_state_does_not_fit(card: Card, model: Model, gpus: int) -> None:
    whole_weights, sharded = (training_memory(model, gpus, stage).bytes for stage in (2, 3))
    if sharded > card.usable_bytes:
        say("This is a what-if, as these cards cannot hold training's state however it is sharded. "
            "See demo 2.")
    elif whole_weights > card.usable_bytes:
        say("To hold training's state, these cards must shard the weights too, as in demo 2's "
            "stage 3. That sends half as much again.")


def splitting_matrices(card: Card, model: Model, gpus: int, network: float | None, context: int,
                       batch: int, kv_bits: float, weight_bits: float | None = None) -> None:
    """Can more GPUs write faster for one user?

    Decode waits for the weights, so give each GPU a slice of every matrix, with whole heads in it.
    They all read at once. That is called tensor parallelism. Its price is two all-reduces in every
    layer, one after attention and one after the rest. Each is tiny, and nothing can hide it.
    """
    serving = Serving(card, model, context, weight_bits, kv_bits)
    if reason := why_no_split(model, gpus):
        observe(reason)
    else:
        your_split(serving, batch, gpus)
        its_estimate(serving, batch, gpus, network)
    real_splits()


def why_no_split(model: Model, gpus: int) -> str | None:
    if model.can_split(gpus):
        return None
    ways = [str(n) for n in range(1, model.heads + 1) if model.can_split(n)]
    return (f"{gpus:,} GPUs cannot share the {model.heads} heads and {model.kv_heads} KV heads of "
            f"{model.name} evenly. Give --gpus one of {', '.join(ways)}.")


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


def say_what_is_served(serving: Serving, batch: int, gpus: int) -> None:
    model = serving.model
    width = amount(8 * model.bytes_stored(serving.weight_bits) / model.params, "bits", 3)
    users = (f", for {amount(batch, 'users', 7)} with {serving.context:,} tokens of context and a "
             f"cache of {serving.kv_bits:g} bits" if model.layers else "")
    say(f"Take {model.name} at {width} a weight, on {amount(gpus, 'GPUs', 7)}{users}.")
    say_if_too_long(model, serving.context)
    if model.latent_size and gpus > 1:
        say("Its cache cannot be split by heads, so every GPU keeps the whole latent.")
    elif gpus > model.kv_heads > 0:
        say(f"It has {model.kv_heads} KV heads, so {gpus // model.kv_heads} GPUs keep each one.")


def your_split(serving: Serving, batch: int, gpus: int) -> None:
    say_what_is_served(serving, batch, gpus)
    card, step = serving.card, decode_step(batch=batch, gpus=gpus, **vars(serving))
    read, dram = amount(step.bytes, "B"), amount(card.dram_gb_s, "GB/s")
    held, reading = amount(step.resident_bytes, "B") / gpus, read / gpus / dram
    show({"Held by each": held, "Floor" if step.bound == "memory" else "Reading": reading})
    if step.bound != "memory":
        show({"Floor, by arithmetic": amount(step.flops, "FLOP") / gpus / peak_of(card)})
    ask(f"A step reads {read}, spread over {amount(gpus, 'GPUs', 7)} of {dram}. How long does that "
        "take at least?", reading)
    observe(f"With weights and cache, each card holds {held} of its "
            f"{amount(card.usable_bytes, 'B')}, so this {verdict(float(held), card)}. Demo 8 finds "
            "the most users, and the fewest cards.")


def split_step(card: Card, model: Model, gpus: int, bits: float | None = None, batch: int = 1,
               cache: float = 0) -> dict[str, Quantity]:
    """One step's time. As in gpt-fast, every GPU keeps the whole of the output matrix."""
    usual, layers = gemm_time(card, 1, 1, 1), amount(model.layers)
    output = amount(model.output_params * (bits or 16) / 8, "B")
    in_layers = amount(model.bytes_read(1, bits) + cache - float(output), "B")
    dram = percent(usual.dram_share) * amount(card.dram_gb_s, "GB/s")
    talk = collective_time(card, "all_reduce", gpus, 2 * model.width * batch).seconds or 0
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


def its_estimate(serving: Serving, batch: int, gpus: int, network: float | None) -> None:
    card, model, bits = serving.card, serving.model, serving.weight_bits
    floor = decode_step(batch=batch, gpus=gpus, **vars(serving))
    if floor.compute_seconds > floor.floor_seconds / 2:
        return observe("We give only the floor here, because the arithmetic matters too.")
    if reason := why_no_estimate(card, model, gpus, network):
        return observe(f"We give only the floor here, because {reason}.")
    parts = split_step(card, model, gpus, bits, batch, floor.kv_bytes)
    if model.bytes_stored(bits) < 2 * model.params:
        show({"The all-reduces add": parts["All-reduces"]})
        return observe("Narrow weights have to be unpacked, so we give no estimate of the whole. "
                       "In lecture 3, 4-bit engines reached a third to a half of the floor's "
                       "speed.")
    say("""
        A well-tuned engine reads at the rate that a GEMM sustains, and launches four kernels a
        layer. Each GPU reads a slice of the layers and the cache, and the whole of the last matrix,
        which picks the next token.
    """)
    step = sum(parts.values(), 0)
    show(parts | {"Estimate": step, "Speed": amount(batch, "tokens") / step})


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


def fine_tuning(card: Card, model: Model, context: int, batch: int, lora: int,
                weight_bits: float | None = None) -> None:
    """Can I fine-tune it on one card?

    To fine-tune is to train a finished model a little more. LoRA does so cheaply. It freezes every
    matrix, and learns a correction that is the product of two thin ones, called an adapter. Their
    thin side is its rank. A frozen weight needs no gradient and nothing from Adam. QLoRA goes on to
    store the frozen matrices in about 4 bits. We follow PEFT, the usual library for both.
    """
    if not model.layers:
        stop("That depends on the shape of each matrix, which a bare size does not give. Try a "
             "model's name, or its config.json.")
    rank, width = amount(min(lora, model.width)), amount(model.width)
    full = Job(model, batch=batch, context=context)
    adapted = full._replace(lora_rank=min(lora, model.width), weight_bits=16)
    jobs = {"full": full, "LoRA": adapted,
            "QLoRA": adapted._replace(weight_bits=narrow_bits(model, weight_bits))}
    trained = training_memory(*adapted).trainable_params
    is_left = trained < lora * model.width * model.experts * model.expert_layers
    say(f"At a rank of {rank}, with an adapter on every matrix in the layers of {model.name}"
        f"{', but for its experts, which PEFT passes over' * is_left}:")
    show({"A square matrix": width * width, "Its adapter": rank * (width + width),
          "Trained, in all": percent(amount(trained, digits=12) / model.params)})

    room = say_the_room(card)
    frozen = amount(0.5, "B") * model.params
    ask(f"A model has {model.params:,} weights, frozen at 4 bits. Each of {trained:,} more takes "
        f"16 B to train. What share of a card's {room} do the two fill?",
        percent((frozen + amount(16, "B") * trained) / room))
    say(f"Here are the three ways on one card, for a batch of {batch:,} with {context:,} tokens in "
        "a sequence.")
    draw_ledgers("fine-tuning", jobs, card)
    say("Demo 2's two savings, recomputing and the loss in pieces, work here too.")
    table(["Way", "Savings", "Needs", "It", "Longest context"],
          [[name, savings, amount(job.need, "B", 3), verdict(job.need, card), longest(job, card)]
           for name, each in jobs.items()
           for savings, job in {"none": each, "both": each.thrifty}.items()])

    if context:
        more = jobs["LoRA"].ledger["activations"] / full.ledger["activations"]
        observe(f"LoRA saves state, and no activations. Here it keeps {times(more)} as many, since "
                + ("PEFT makes a copy of the experts' weights."
                   if model.expert_layers and more > 1.6 else
                   "PEFT keeps an fp32 copy of what goes into each adapter."))
    the_best_way(jobs, card)
    how_far_to_trust_it(adapted, card)


def narrow_bits(model: Model, given: float | None) -> float | None:
    """None takes a quantised checkpoint as it is. With their scales, 4 bits are 4.5."""
    bits = given if given and given < 16 else None if model.is_quantised else 4.5
    stored = f"at {bits:g} bits" if bits else "as this checkpoint stores them"
    rest = "The tables and the experts stay" if model.expert_layers else "The tables stay"
    left = f" {rest} wide, as the usual quantiser leaves them." if bits else ""
    say(f"We take QLoRA's matrices {stored}.{left} PEFT widens to fp32 whatever is not narrow, "
        "which we count as working space.")
    return bits


def longest(job: Job, card: Card) -> str:
    tokens = longest_context(job, card)
    if tokens == job.model.max_positions:
        return f"its limit, {tokens:,}"
    return f"{tokens:,}" if tokens else "none"


def the_best_way(jobs: dict[str, Job], card: Card) -> None:
    """Training more, or at more bits, comes before saving time."""
    for name, job in jobs.items():
        for changes, changed in cheapest_first(job):
            if fits(changed, card):
                how = f"It is enough {listed(changes)}" if changes else "Nothing need be changed"
                return observe(f"The first of the three ways that can fit is {name}. {how}, and "
                               f"then it needs {amount(changed.need, 'B')}.")
    least = jobs["QLoRA"].thrifty._replace(batch=1)
    observe("At this context even QLoRA, with both savings and one sequence at a time, "
            f"{verdict(least.need, card)}.")


def how_many_users(card: Card, model: Model, gpus: int, context: int, batch: int, kv_bits: float,
                   weight_bits: float | None = None) -> None:
    """How many users fit?

    Split the matrices, as in demo 5, and the cards' memory adds up. The weights come first. What
    is left holds the users' KV caches, one for each.
    """
    serving = Serving(card, model, context, weight_bits, kv_bits)
    if reason := why_no_split(model, gpus):
        observe(reason)
    else:
        say_what_is_served(serving, batch, gpus)
        your_users(serving, batch, gpus)

    splits = [n for n in range(1, (model.heads or 1024) + 1) if model.can_split(n)]
    enough = those_that_fit(serving, batch, splits)
    shown = sorted({*(n for n in (1, 2, 4, 8, gpus) if n in splits), *enough[:1]})
    table(["GPUs", f"A batch of {batch:,}", "Most users", "With that many, at most"],
          [[n, serving_verdict(serving, batch, n), *fullest(serving, n)] for n in shown])
    if enough:
        several = " That takes several machines." * (enough[0] > (card.link_gpus or 8))
        observe(f"For a batch of {batch:,}, the fewest of these cards that would do is "
                f"{enough[0]:,}.{several}")
    else:
        observe("No split of the matrices over these cards would do. Try fewer --weight-bits or "
                "--kv-bits, or a shorter --context.")
    if weight_bits in (2, 3, 4) and model.layers:
        with_its_scales(serving, batch, splits)
    observe("These speeds are limits that no engine can pass. They leave out demo 5's all-reduces "
            "and launches, and suppose that every user has filled the context.")


def with_its_scales(serving: Serving, batch: int, splits: list[int]) -> None:
    """A quarter of a bit is a 16-bit scale and offset for every 128 weights."""
    model, bare = serving.model, serving.weight_bits or 16
    tables = min(1, (1 + (model.active_params > model.params_read_per_token))
                 * model.vocabulary * model.width / model.params)
    real = serving.but(weight_bits=(bare + 0.25) * (1 - tables) + 16 * tables)
    enough = those_that_fit(real, batch, splits)
    observe(f"Those are bare {bare:g}-bit weights. A real checkpoint adds scales, and keeps its "
            f"tables wide, for about {real.weight_bits:.1f} bits in all. Then "
            + (f"the fewest cards is {enough[0]:,}" if enough else "no split would do")
            + ". Give its config.json, to be sure.")


def those_that_fit(serving: Serving, batch: int, splits: list[int]) -> list[int]:
    return [n for n in splits if serving_verdict(serving, batch, n) == "fits"]


def serving_verdict(serving: Serving, batch: int, gpus: int) -> str:
    step = decode_step(batch=batch, gpus=gpus, **vars(serving))
    return verdict(step.resident_bytes / gpus, serving.card)


def weights_and_a_cache(serving: Serving, gpus: int) -> tuple[Quantity, Quantity]:
    one = decode_step(gpus=gpus, **vars(serving))
    return amount(one.resident_bytes - one.cache_bytes, "B"), amount(one.cache_bytes, "B/user")


def your_users(serving: Serving, batch: int, gpus: int) -> None:
    room = gpus * say_the_room(serving.card)
    weights, cache = weights_and_a_cache(serving, gpus)
    needed = weights + amount(batch, "users") * cache if float(cache) else weights
    show({"Room": room, "Needed": needed})
    if float(cache) and weights < COMFORTABLE * room:
        users = ((percent(COMFORTABLE) * room - weights) / cache).round_down()
        brimful = ((gpus * amount(serving.card.sure_bytes, "B") - weights) / cache).round_down()
        show({"Most users": users, "On paper, with no room kept": brimful})
        ask(f"Cards with {room} in all hold {weights} of weights, and keep a tenth of their memory "
            f"free. How many users fit, at {cache}?", users)
    observe(f"A batch of {batch:,} needs {needed} of {room}, so it "
            f"{serving_verdict(serving, batch, gpus)}.")


def fullest(serving: Serving, gpus: int) -> list[Cell]:
    """The most users that fit, and their speed."""
    weights, cache = map(float, weights_and_a_cache(serving, gpus))
    left = COMFORTABLE * gpus * serving.card.usable_bytes - weights
    if left < cache or not cache:
        return ["none" if left < cache else "unknown", ""]
    step = decode_step(batch=min(int(left // cache), 10**6), gpus=gpus, **vars(serving))
    speeds = [amount(tokens / step.floor_seconds, digits=3) for tokens in (step.batch, 1)]
    return [int(left // cache), "{} tokens/s, {} each".format(*speeds)]


if __name__ == "__main__":
    main()
