"""A model that can't be compiled, because its state is a dict of sets. It runs all the same, in Python.

A search long enough to be worth compiling gives one FallbackWarning with the reason. Passing engine="python" skips
the attempt and the warning.
"""

import temperwalk as tw

CLASHES = [
    ("algebra", "biology"),
    ("algebra", "chemistry"),
    ("biology", "chemistry"),
    ("biology", "drama"),
    ("chemistry", "economics"),
    ("drama", "economics"),
    ("drama", "french"),
    ("economics", "french"),
    ("french", "algebra"),
]


class Timetable(tw.Model):
    """Puts exams on days, so that few pairs with a student in common share a day.

    A state maps each day to its set of exams. A transition is an exam, its day and another day.
    """

    def __init__(self, clashes, days):
        self.exams, self.days = sorted({exam for pair in clashes for exam in pair}), list(days)
        self.rivals = {exam: set() for exam in self.exams}
        for first, second in clashes:
            self.rivals[first].add(second)
            self.rivals[second].add(first)
        self.sweep_size = len(self.exams)

    def random_state(self, rng):
        timetable = {day: set() for day in self.days}
        for exam in self.exams:
            timetable[self.days[rng.integers(len(self.days))]].add(exam)
        return timetable

    def cost(self, timetable):
        return sum(len(self.rivals[exam] & exams) for exams in timetable.values() for exam in exams) / 2

    def random_transition(self, timetable, rng):
        exam = self.exams[rng.integers(len(self.exams))]
        old = next(day for day in self.days if exam in timetable[day])
        others = [day for day in self.days if day != old]
        return exam, old, others[rng.integers(len(others))]

    def cost_difference(self, timetable, transition):
        exam, old, new = transition
        return len(self.rivals[exam] & timetable[new]) - len(self.rivals[exam] & timetable[old])

    def apply_transition(self, timetable, transition):
        exam, old, new = transition
        timetable[old].remove(exam)
        timetable[new].add(exam)


def main():
    model = Timetable(CLASHES, ["Monday", "Tuesday", "Wednesday"])
    result = tw.ParallelTempering(model).solve(time_limit=30, target_cost=0)
    print(f"{result.cost:g} clashes, on the {result.engine} engine")
    for day, exams in result.state.items():
        print(f"{day}: {', '.join(sorted(exams))}")


if __name__ == "__main__":
    main()
