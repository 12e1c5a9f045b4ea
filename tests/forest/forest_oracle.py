"""The forest's formulas in plain Python, on trees that are regrown from its samples and cuts."""

import math

import numpy as np


class Node:
    def __init__(self, points, cuts):
        self.mass, self.low, self.high = len(points), points.min(axis=0), points.max(axis=0)
        self.extent = (self.high - self.low).sum()
        self.children = []
        if self.extent:
            self.column, self.value = next(cuts)
            right = points[:, self.column] > self.value
            self.children = [Node(points[~right], cuts), Node(points[right], cuts)]


def coordinates(forest, rows):
    origin, exponent = forest._engine.current_frame()
    return np.ldexp(rows - origin, -exponent).astype(np.float32).astype(float)


def samples(forest):
    """The rows that the trees hold: trees x sample x dims."""
    state = forest._state(forest._engine)
    return state.values[state.members]


def trees(forest):
    points = coordinates(forest, samples(forest))
    cuts = forest._state(forest._engine).cuts.tolist()
    return [Node(sample, iter(its_cuts)) for sample, its_cuts in zip(points, cuts, strict=True)]


def assert_sound(forest):
    """Every box, mass, link and leaf in memory is what the tree's sample and cuts imply."""
    for number, oracle in enumerate(trees(forest)):
        root, nodes = forest._engine.describe(number)
        assert oracle.mass == min(forest.rows_seen, forest.sample_size)
        waiting = [(root, -1, oracle)]
        while waiting:
            index, parent, wanted = waiting.pop()
            node, sides = nodes.pop(index)
            assert (node["mass"], node["parent"]) == (wanted.mass, parent)
            assert sides == np.column_stack([-wanted.low, wanted.high]).ravel().tolist()
            if wanted.children:
                assert math.isclose(node["extent"], wanted.extent, rel_tol=1e-5)
                pairs = zip(node["child"], wanted.children, strict=True)
                waiting += [(child, index, below) for child, below in pairs]
        assert not nodes
    keys = forest._state(forest._engine).keys
    assert (keys[:, 1:] <= keys[:, np.arange(keys.shape[1] - 1) // 2]).all()


def expectations(root, x):
    """One tree's score, codisp and attribution for x."""
    node, depth, stay, best = root, 0, 1.0, 0.0
    score, codisp, shares = 0.0, 0.0, np.zeros((len(x), 2))
    while True:
        gaps = np.maximum(np.column_stack([node.low - x, x - node.high]), 0)
        if gap := gaps.sum():
            cut_off = stay * gap / (gap + node.extent)
            score += cut_off / (depth + 1)
            shares += cut_off / (depth + 1) * gaps / gap
            codisp += cut_off * max(best, node.mass)
            stay -= cut_off
        elif not node.children:
            equal = (1 - node.mass / (2 * root.mass)) / (depth + math.log2(node.mass + 1))
            score += stay * equal
            shares += stay * equal / shares.size
            codisp += stay * best
        if not node.children:
            scale = math.log2(root.mass + 1)
            return score * scale, codisp, shares * scale
        child = node.children[int(x[node.column] > node.value)]
        best = max(best, (node.mass - child.mass) / (child.mass + 1))
        node, depth = child, depth + 1


def expected(forest, rows):
    """The forest's scores, codisps and attributions for some rows."""
    roots = trees(forest)
    results = [[expectations(root, x) for root in roots] for x in coordinates(forest, rows)]
    return [np.array([[one[i] for one in row] for row in results]).mean(axis=1) for i in range(3)]


def mixed_rows(rng, count, dims):
    """Rows of uneven scales, with tied values, repeats, a constant column and outliers."""
    rows = rng.normal(size=(count, dims)) * rng.lognormal(size=dims)
    rows[:, 1::3] = rows[:, 1::3].round()
    rows[:, 4:5] = 7
    rows[rng.integers(count, size=count // 20)] *= 10
    rows[rng.integers(count, size=count // 4)] = rows[rng.integers(count, size=count // 4)]
    return rows
