"""The explorer's numbers, each with its reason. They were set on the maze and the drawing task."""

# When to plan. A plan costs time in proportion to the steps so far, so the gaps grow with them.
FIRST_PLAN = 500
"""Steps of random play before the first plan: enough to see how the states are spread."""
NOVELTY_GAP, NOVELTY_GAP_DIVISOR = 50, 120
"""The way to untried states is planned again after 50 steps, or 1/120 of all steps if that is
more. It goes stale fast, since following it makes those states less new."""
REWARD_GAP, REWARD_GAP_DIVISOR = 250, 30
"""The same for the way to rewards, which changes only when a better path is found."""

# How to plan.
NOVELTY_DISCOUNT = 0.97
"""A state that is 23 steps further away must be twice as new to be preferred."""
NOVELTY_SWEEPS = 40
REWARD_SWEEPS = 60
"""Passes of value iteration. Values flow along a whole path in one pass, so few are needed."""
GAMMA = 0.97
"""The discount of rewards, unless the caller gives the task's own."""
NEIGHBOUR_WEIGHT = 4.0
"""How much the tries in a cell's neighbours count beside its own: a gap in well-trodden ground is
no frontier."""

# What kind of episode to play.
REWARD_EPISODES = 0.6
"""The share of episodes that follow the best path known, by the end of collection. It rises from
zero, since that path is poor at first."""
GUIDED_EPISODES = 0.8
"""The share of episodes that draw new actions from the demonstrations. The others ignore them, in
case they mislead."""
BEST_EPISODES = 40
"""How many of its own best episodes the explorer uses as further demonstrations: few enough to be
good, and enough to recombine."""
HOLDING_EPISODES = 0.5
"""Where states are continuous, one step changes little, so this share of episodes holds each new
action for a while. The others keep the fine control that some tasks need."""

# What to do at a step.
STRAY = 0.25
"""The chance of a new action wherever the plan would lead, so that shortcuts are found."""
DRAWS_FOR_AN_UNTRIED_ACTION = 12
"""Draws to find an action that is new in this cell. With a few actions, that nearly always finds
the last one left; with many, the first draw does."""
HOLD_EXPONENT, MAX_HOLD = 1.6, 60
"""The time for which an action is held follows a Zipf law: mostly short, and now and then long
enough to cross a room."""

# When to stop.
PATIENCE = 1000
"""An episode that has found no new cell for this many steps is abandoned, as it may be trapped."""
AFTER_SUCCESS = 1.6
"""Collection lasts this many times as long as it took to find the first success, so that the
success is reached again by other routes."""
RARE_SHARE = 0.1
"""The best reward is a success if fewer than this share of steps earn it."""
