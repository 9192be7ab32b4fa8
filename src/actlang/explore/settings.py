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
"""The most passes of value iteration. Values flow along a whole path in one, so few are needed."""
REWARD_SWEEPS = 60, 200
"""The same for rewards: as many as the discount's horizon has steps, within these bounds."""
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
LOOSE_EPISODES, FAIRLY_LIKELY = 0.5, 0.1
"""In this share of guided episodes, all actions with a tenth of the likeliest one's chance are
equally likely. A log shows better what can be done than how often this task needs it."""
BEST_EPISODES = 40
"""How many of its own best episodes the explorer uses as further demonstrations: few enough to be
good, and enough to recombine."""
STALE = 2
"""Guided episodes ignore the plans once the steps have grown by this factor with no new cell."""
REPEATING_EPISODES = 0.5
"""With demonstrations, this share of the episodes that seek rewards repeats the best episode. The
others follow the plan, which is better where starts or outcomes vary."""
HOLDING_EPISODES = 0.5
"""Where states are continuous, one step changes little, so this share of episodes holds each new
action for a while. The others keep the fine control that some tasks need."""

# What to do at a step.
STRAY = 0.25
"""The chance of a new action wherever the plan would lead, so that shortcuts are found."""
CHANGES_IN_A_REPEAT = 0.5
"""The mean number of new actions in a repeated episode. Most repeats are exact, and the others
show what each action was needed for."""
DRAWS = 12
"""Draws to find an action that is new in this cell, or one from the log that is allowed. With few
actions, that nearly always finds the last one left; with many, the first draw does."""
HOLD_EXPONENT, MAX_HOLD = 1.6, 60
"""The time for which an action is held follows a Zipf law: mostly short, and now and then long
enough to cross a room."""

# When to stop.
PATIENCE = 1000
"""An episode that has found no new cell for this many steps is abandoned, as it may be trapped."""
AFTER_SUCCESS = 1.6
"""Collection lasts this many times as long as it took to find the first success, so that the
success is reached again by other routes."""

# What counts as a success.
USUAL_SHARE = 2 / 3
"""The usual reward is this quantile. It is above the median, so that frequent penalties do not make
an ordinary step look like a success."""
DENSE_SHARE = 0.01
"""Rewards are dense if this share of random steps tells something. A learner's batch of a few
hundred transitions then holds some, with no search."""
