"""A generated log of visits to a made-up shop, for the demo."""

from __future__ import annotations

import csv
from datetime import datetime, timedelta

import numpy as np

from actlang.files import PathLike, atomic

VISITS = 3000
# Actions of one stage are interchangeable, which is what Act2Vec should find out.
STAGES = {
    "arrive": (["open app", "open site", "follow ad"], {"search": 5, "browse": 4, "help": 1}),
    "search": (["type query", "speak query", "scan barcode"], {"narrow": 6, "look": 3, "leave": 1}),
    "browse": (["see offers", "see news", "see top ten"], {"look": 7, "browse": 2, "leave": 1}),
    "narrow": (["filter by price", "filter by brand", "sort by rating"], {"look": 7, "search": 3}),
    "look": (["zoom photo", "read reviews", "read details"], {"look": 3, "keep": 4, "search": 3}),
    "keep": (["add to cart", "buy now"], {"deliver": 6, "browse": 3, "leave": 1}),
    "deliver": (["ship to home", "ship to locker", "collect"], {"pay": 8, "help": 1, "leave": 1}),
    "pay": (["pay by card", "pay by wallet", "pay by invoice"], {"leave": 8, "help": 2}),
    "help": (["open chat", "read FAQ", "call support"], {"help": 3, "deliver": 1, "leave": 6}),
    "leave": (["close tab", "sign out"], {}),
}


def write_shop_log(path: PathLike, *, seed: int = 0) -> None:
    """Write a CSV file with the columns session, time and action."""
    random = np.random.default_rng(seed)
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["session", "time", "action"])
        for visit in range(VISITS):
            stage, time = "arrive", datetime(2025, 1, 1) + timedelta(minutes=visit)
            while True:
                actions, following = STAGES[stage]
                time += timedelta(seconds=int(random.integers(1, 60)))
                writer.writerow([f"s{visit}", time, actions[random.integers(len(actions))]])
                if not following:
                    break
                tickets = [name for name, weight in following.items() for _ in range(weight)]
                stage = tickets[random.integers(len(tickets))]
