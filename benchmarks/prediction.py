"""The next-action predictor beside plain counts and a recurrent network, on held-out episodes.

The episodes are dealt into five folds. Every method learns from the last four and is scored on the
first; on the logs of few actions the predictor is also scored on each fold in turn. All steps after
an episode's first count. Times are CPU seconds on one thread, after imports and compilation.
"""

import argparse
import copy
import gc
import json
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import actlang

FEW_ACTIONS = {
    "Sepsis": ("logs/sepsis.csv", {}),
    "Helpdesk": ("logs/helpdesk.xes.gz", {"action": "concept:name"}),
    "BPIC 2012": ("logs/bpic2012.xes.gz", {"action": "concept:name"}),
    "Permits": ("logs/receipt.csv", {}),
    "Airline agent": ("logs/tau_airline.json", {}),
}
MANY_ACTIONS = {
    "Wikispeedia": ("logs/wikispeedia.txt", {}),
    "Diginetica": ("logs/diginetica.csv", {}),
    "StarCraft": ("sc2/commands.parquet", {}),
}
PEERS = {"Sepsis": "LSTM", "Helpdesk": "LSTM", "BPIC 2012": "LSTM", "Wikispeedia": "GRU"}
FOLDS = 5
MOST_STEPS = 20_000
"""With many actions, so many held-out steps are scored, chosen at random."""
ORDER, DISCOUNT = 5, 0.75
"""Of the back-off baseline."""
RATES = {"LSTM": 0.003, "GRU": 0.01}
HIDDEN, BATCH, DROPOUT, PATIENCE, MOST_EPOCHS = 64, 32, 0.2, 3, 100
"""Of the networks, which stop early on a tenth of their training episodes."""
CACHE = Path("out/prediction-peers.json")


def split(corpus, fold):
    folds = np.random.default_rng(0).permutation(len(corpus)) % FOLDS
    return [corpus.select(np.flatnonzero(side)) for side in (folds != fold, folds == fold)]


def coded(corpus):
    """Each episode as a tuple of codes, with one more code for its end."""
    episodes = np.split(corpus.actions, corpus.offsets[1:-1])
    return [(*episode.tolist(), len(corpus.labels)) for episode in episodes]


def score(guess, held, many):
    """With few actions, how often the likeliest is right, the end included. With many, how often
    the next action is among the ten likeliest. Then the log loss, and the calibration error."""
    steps = [(e, at) for e in coded(held) for at in range(1, len(e) - (1 if many else 0))]
    if many:
        steps = [steps[at] for at in np.random.default_rng(0).permutation(len(steps))[:MOST_STEPS]]
    rows = []
    for episode, at in steps:
        chances, taken = guess(episode, at), episode[at]
        if many:  # The episode is known to go on.
            chances = chances[:-1] / chances[:-1].sum()
        right = chances.argmax() == taken
        in_top_ten = np.count_nonzero(chances >= chances[taken]) <= 10
        loss = -np.log(max(chances[taken], 1e-6))
        rows.append((in_top_ten if many else right, loss, right, chances.max()))
    hits, losses, rights, confidences = np.array(rows, float).T
    error = np.abs(np.bincount((10 * confidences).astype(int), rights - confidences)).sum()
    return hits.mean(), losses.mean(), error / len(rows)


def predictor(train):
    gc.collect()  # Or the baselines' garbage would be collected on this clock.
    start = time.process_time()
    model = actlang.fit_predictor(train)
    seconds = time.process_time() - start
    label = train.labels.__getitem__
    return (lambda episode, at: model.probabilities(map(label, episode[:at]))), seconds


def back_off(train, order):
    """Counts of the last `order` actions, with absolute discounting. Order 1 is pair counts."""
    rows, size = defaultdict(Counter), len(train.labels) + 1
    for episode in coded(train):
        padded = (-1,) * order + episode
        for at, action in enumerate(episode, order):
            for back in range(order + 1):
                rows[padded[at - back : at]][action] += 1

    @cache
    def row(context):
        return list(rows[context]), np.array(list(rows[context].values()), float)

    def guess(episode, at):
        chances, history = np.full(size, 1 / size), (-1,) * order + episode[:at]
        for back in range(order + 1):
            if (context := history[len(history) - back :]) in rows:
                codes, counts = row(context) if back else everything
                chances *= DISCOUNT * len(counts) / counts.sum()
                chances[codes] += (counts - DISCOUNT) / counts.sum()
        return chances

    everything = tuple(map(np.array, row(())))
    return guess


def network(train, kind):
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(0)
    size, random = len(train.labels) + 1, np.random.default_rng(0)
    embed, dropout, output = (
        nn.Embedding(size, HIDDEN),
        nn.Dropout(DROPOUT),
        nn.Linear(HIDDEN, size),
    )
    recurrent = getattr(nn, kind)(HIDDEN, HIDDEN, batch_first=True)
    model = nn.ModuleList([embed, dropout, recurrent, output])
    optimiser = torch.optim.Adam(model.parameters(), RATES[kind])

    def states(targets):  # The code for the end also stands before the first step.
        inputs = nn.functional.pad(targets[:, :-1].clamp(min=0), (1, 0), value=size - 1)
        return dropout(recurrent(dropout(embed(inputs)))[0])

    def loss(targets):
        logits = output(states(targets)[targets >= 0])
        return nn.functional.cross_entropy(logits, targets[targets >= 0], reduction="sum")

    def batches(episodes):  # Of like length, so that little time goes on padding.
        rows = [torch.tensor(episode) for episode in sorted(episodes, key=len)]
        groups = (rows[at : at + BATCH] for at in range(0, len(rows), BATCH))
        return [nn.utils.rnn.pad_sequence(group, True, -1) for group in groups]

    episodes = coded(train)
    episodes = [episodes[at] for at in random.permutation(len(episodes))]
    checks, lessons = batches(episodes[: len(train) // 10]), batches(episodes[len(train) // 10 :])
    start, losses = time.process_time(), []
    while len(losses) < MOST_EPOCHS and (not losses or len(losses) - np.argmin(losses) <= PATIENCE):
        model.train()
        for at in random.permutation(len(lessons)):
            optimiser.zero_grad()
            (loss(lessons[at]) / (BATCH * train.lengths.mean())).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
        model.eval()
        with torch.no_grad():
            losses.append(sum(map(loss, checks)).item())
        if losses[-1] == min(losses):
            best = copy.deepcopy(model.state_dict())
    seconds = time.process_time() - start
    model.load_state_dict(best)
    model.requires_grad_(False)
    history = cache(lambda episode: states(torch.tensor([episode]))[0])
    return (lambda episode, at: output(history(episode)[at]).softmax(0).numpy()), seconds


def peer(name, train, held, many):
    """A network takes minutes, so its result is kept."""
    known = json.loads(CACHE.read_text()) if CACHE.exists() else {}
    if name not in known:
        guess, seconds = network(train, PEERS[name])
        known[name] = [*score(guess, held, many), seconds]
        CACHE.parent.mkdir(exist_ok=True)
        CACHE.write_text(json.dumps(known))
    return known[name]


def measure(name, corpus, many):
    def show(method, hits, loss, error, seconds=None):
        cells = [name, method, f"{hits:.3f}", f"{loss:.3f}", f"{error:.3f}"]
        print("|", " | ".join([*cells, f"{seconds:.3f}" if seconds else ""]), "|", flush=True)

    train, held = split(corpus, 0)
    for method, order in ("frequency", 0), ("pair counts", 1), ("back-off", ORDER):
        show(method, *score(back_off(train, order), held, many))
    if name in PEERS:
        show(PEERS[name], *peer(name, train, held, many))
    results = []
    for fold in range(1 if many else FOLDS):
        train, held = split(corpus, fold)
        guess, seconds = predictor(train)
        results.append([*score(guess, held, many), seconds])
    show("predictor", *results[0])
    if not many:
        show("predictor, mean of the folds", *np.mean(results, axis=0))
        after = defaultdict(Counter)
        for episode in coded(corpus):
            for at in range(1, len(episode)):
                after[episode[:at]][episode[at]] += 1
        ceiling = sum(max(row.values()) for row in after.values()) / corpus.events
        print(f"| {name} | the whole log, learned by heart | {ceiling:.3f} | | | |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real logs")
    parser.add_argument("--films", type=Path, help="MovieLens 100K, as RecBole's ml-100k.inter")
    parser.add_argument("logs", nargs="*", default=[*FEW_ACTIONS, *MANY_ACTIONS])
    arguments = parser.parse_args()
    actlang.fit_predictor(np.arange(2000).reshape(-1, 10) % 200).next([1])  # Loads the kernels.
    print("| Log | Method | Right | Log loss | Calibration error | Seconds |")
    with threadpool_limits(1):
        for name in arguments.logs:
            path, options = (FEW_ACTIONS | MANY_ACTIONS)[name]
            measure(name, actlang.read(arguments.data / path, **options), name in MANY_ACTIONS)
        if arguments.films:
            columns = {"episode": "user_id:token", "action": "item_id:token"}
            films = actlang.read(arguments.films, time="timestamp:float", **columns)
            measure("Films", films, many=True)


if __name__ == "__main__":
    main()
