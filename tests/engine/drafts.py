"""Models from many fields, written as a newcomer writes them, with no thought for the compiler."""

import itertools
import math
from collections import Counter

import numpy as np

import temperwalk


class Timetable(temperwalk.Model):
    def __init__(self):
        self.n_exams, self.n_slots = 8, 4
        self.clashes = [(0, 1), (1, 2), (2, 5), (3, 4), (6, 7), (0, 7)]

    def random_state(self, rng):
        return [rng.integers(self.n_slots) for _ in range(self.n_exams)]

    def cost(self, state):
        clashes = sum(1 for a, b in self.clashes if state[a] == state[b])
        busiest = max(state.count(slot) for slot in range(self.n_slots))
        return 10 * clashes + busiest

    def random_transition(self, state, rng):
        return rng.integers(self.n_exams), rng.integers(self.n_slots)

    def cost_difference(self, state, move):
        new = list(state)
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        exam, slot = move
        state[exam] = slot


class Routing(temperwalk.Model):
    def __init__(self):
        self.points = np.random.default_rng(0).random((9, 2))

    def random_state(self, rng):
        return rng.permutation(len(self.points))

    def cost(self, state):
        path = self.points[state]
        return np.linalg.norm(path - np.roll(path, -1, axis=0), axis=1).sum()

    def random_transition(self, state, rng):
        i, j = sorted(rng.choice(len(state), size=2, replace=False))
        return i, j

    def cost_difference(self, state, move):
        i, j = move
        new = np.concatenate([state[:i], state[i : j + 1][::-1], state[j + 1 :]])
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        i, j = move
        state[i : j + 1] = state[i : j + 1][::-1]


class BinPacking(temperwalk.Model):
    def __init__(self):
        self.sizes = np.array([4.0, 8.0, 1.0, 4.0, 2.0, 1.0, 7.0])
        self.capacity = 10

    def random_state(self, rng):
        return rng.integers(0, 4, size=len(self.sizes))

    def cost(self, state):
        loads = np.bincount(state, weights=self.sizes, minlength=4)
        return len(set(state)) + np.maximum(loads - self.capacity, 0).sum()

    def random_transition(self, state, rng):
        item = int(rng.integers(len(state)))
        return item, rng.choice([b for b in range(4) if b != state[item]])

    def cost_difference(self, state, move):
        new = state.copy()
        new[move[0]] = move[1]
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        state[move[0]] = move[1]


class Colouring(temperwalk.Model):
    def __init__(self):
        self.neighbours = {0: [1, 2], 1: [0, 2], 2: [0, 1, 3], 3: [2, 4], 4: [3]}

    def random_state(self, rng):
        return {node: int(rng.integers(3)) for node in self.neighbours}

    def cost(self, state):
        return sum(state[u] == state[v] for u, near in self.neighbours.items() for v in near) / 2

    def random_transition(self, state, rng):
        bad = [u for u in state if any(state[v] == state[u] for v in self.neighbours[u])]
        node = rng.choice(bad) if bad else rng.integers(len(state))
        return node, rng.integers(3)

    def cost_difference(self, state, move):
        node, colour = move
        around = [state[v] for v in self.neighbours[node]]
        return around.count(colour) - around.count(state[node])

    def apply_transition(self, state, move):
        node, colour = move
        state[node] = colour


class Sudoku(temperwalk.Model):
    def random_state(self, rng):
        return np.array([rng.permutation(4) + 1 for _ in range(4)])

    def cost(self, state):
        repeats = sum(4 - len(np.unique(column)) for column in state.T)
        for r, c in itertools.product((0, 2), repeat=2):
            repeats += 4 - len(set(state[r : r + 2, c : c + 2].flatten()))
        return repeats

    def random_transition(self, state, rng):
        a, b = rng.choice(4, 2, replace=False)
        return rng.integers(4), a, b

    def cost_difference(self, state, move):
        new = np.copy(state)
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        row, a, b = move
        state[row, [a, b]] = state[row, [b, a]]


class JobShop(temperwalk.Model):
    def __init__(self):
        self.jobs = [[(0, 3), (1, 2)], [(1, 4), (0, 1)], [(0, 2), (1, 3)]]

    def random_state(self, rng):
        order = [j for j, job in enumerate(self.jobs) for _ in job]
        rng.shuffle(order)
        return order

    def cost(self, state):
        step = [0] * len(self.jobs)
        job_free = [0] * len(self.jobs)
        machine_free = {}
        for j in state:
            machine, duration = self.jobs[j][step[j]]
            end = max(job_free[j], machine_free.get(machine, 0)) + duration
            job_free[j] = machine_free[machine] = end
            step[j] += 1
        return max(machine_free.values())

    def random_transition(self, state, rng):
        return rng.integers(len(state)), rng.integers(len(state))

    def cost_difference(self, state, move):
        new = state[:]
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        state.insert(move[1], state.pop(move[0]))


STEPS = [(1, 0), (0, 1), (-1, 0), (0, -1)]


class Protein(temperwalk.Model):
    def __init__(self):
        self.sequence = "HPHPPHHPH"

    def random_state(self, rng):
        return rng.integers(4, size=len(self.sequence) - 1)

    def cost(self, state):
        places = [(0, 0)]
        for turn in state:
            x, y = places[-1]
            dx, dy = STEPS[turn]
            places.append((x + dx, y + dy))
        energy = 5 * (len(places) - len(set(places)))
        for i, j in itertools.combinations(range(len(places)), 2):
            if j > i + 1 and self.sequence[i] == self.sequence[j] == "H":
                energy -= sum(abs(p - q) for p, q in zip(places[i], places[j], strict=True)) == 1
        return energy

    def random_transition(self, state, rng):
        return rng.integers(len(state)), rng.integers(4)

    def cost_difference(self, state, move):
        new = state.copy()
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        state[move[0]] = move[1]


class Sensors(temperwalk.Model):
    def __init__(self):
        self.targets = np.random.default_rng(1).random((10, 2))

    def random_state(self, rng):
        return rng.uniform(0, 1, size=(3, 2))

    def cost(self, state):
        distances = np.linalg.norm(self.targets[:, None, :] - state[None, :, :], axis=-1)
        return distances.min(axis=1).mean() + np.sum(~np.any(distances < 0.3, axis=1))

    def random_transition(self, state, rng):
        i = rng.integers(len(state))
        return i, np.clip(state[i] + rng.normal(scale=0.1, size=2), 0, 1)

    def cost_difference(self, state, move):
        new = state.copy()
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        i, position = move
        state[i] = position


class Clustering(temperwalk.Model):
    def __init__(self):
        self.data = np.random.default_rng(2).normal(size=(12, 3))
        self.k = 3

    def random_state(self, rng):
        return rng.integers(self.k, size=self.data.shape[0])

    def cost(self, state):
        total = 0
        for label in range(self.k):
            members = self.data[state == label]
            if len(members):
                total += ((members - members.mean(axis=0)) ** 2).sum()
        return total + max(Counter(state).values())

    def random_transition(self, state, rng):
        return rng.integers(state.size), rng.integers(self.k)

    def cost_difference(self, state, move):
        new = state.copy()
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        state[move[0]] = move[1]


class Features(temperwalk.Model):
    def __init__(self):
        rng = np.random.default_rng(3)
        self.x, self.y = rng.normal(size=(15, 5)), rng.normal(size=15)

    def random_state(self, rng):
        return rng.random(self.x.shape[1]) < 0.5

    def cost(self, state):
        if not state.any():
            return float("inf")
        x = self.x[:, state]
        x = (x - x.mean(axis=0, keepdims=True)) / np.std(x, axis=0, ddof=1)
        beta, *_ = np.linalg.lstsq(x, self.y, rcond=None)
        return math.log(np.mean((self.y - x @ beta) ** 2)) + 0.1 * np.count_nonzero(state)

    def random_transition(self, state, rng):
        return rng.integers(len(state))

    def cost_difference(self, state, move):
        new = state.copy()
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        state[move] = not state[move]


class Hypercube(temperwalk.Model):
    def random_state(self, rng):
        return np.column_stack([rng.permutation(6) for _ in range(3)])

    def cost(self, state):
        gaps = np.sqrt(((state[:, np.newaxis] - state) ** 2).sum(axis=-1))
        return -gaps[np.triu_indices(len(state), k=1)].min()

    def random_transition(self, state, rng):
        i, j = rng.choice(len(state), size=2, replace=False)
        return i, j, rng.integers(state.shape[1])

    def cost_difference(self, state, move):
        new = state.copy()
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        i, j, k = move
        state[i, k], state[j, k] = state[j, k], state[i, k]


class Seating(temperwalk.Model):
    def __init__(self):
        self.likes = np.random.default_rng(4).normal(size=(6, 6))

    def random_state(self, rng):
        guests = rng.permutation(6).tolist()
        return [guests[i : i + 3] for i in range(0, 6, 3)]

    def cost(self, state):
        return -sum(self.likes[np.ix_(table, table)].sum() for table in state)

    def random_transition(self, state, rng):
        return tuple(rng.integers(3) for _ in range(2))

    def cost_difference(self, state, move):
        new = [table.copy() for table in state]
        self.apply_transition(new, move)
        return self.cost(new) - self.cost(state)

    def apply_transition(self, state, move):
        i, j = move
        state[0][i], state[1][j] = state[1][j], state[0][i]


class Ising(temperwalk.Model):
    def __init__(self):
        self.size = 4

    def random_state(self, rng):
        return rng.choice([-1, 1], size=(self.size, self.size))

    def cost(self, state):
        return -np.sum(state * (np.roll(state, 1, axis=0) + np.roll(state, 1, axis=1)))

    def random_transition(self, state, rng):
        i, j = rng.integers(0, self.size, 2)
        return i, j

    def cost_difference(self, state, move):
        i, j = move
        n = self.size
        around = sum(state[(i + di) % n, (j + dj) % n] for di, dj in [(0, 1), (1, 0), (0, -1), (-1, 0)])
        return 2 * state[move] * around

    def apply_transition(self, state, move):
        state[move] *= -1
