"""The demo's three tasks."""

from msgspec import Struct


class Recipe(Struct, frozen=True):
    name: str
    title: str
    formula: str
    example: tuple[int, int]  # an argument, and the right answer to it

    def code(self, formula: str) -> str:
        return f"def {self.name}(amount):\n    return {formula}\n"

    def test(self) -> str:
        given, expected = self.example
        return (
            f"import unittest\n\nfrom {self.name} import {self.name}\n\n\n"
            f"class Test(unittest.TestCase):\n    def test_{self.name}(self):\n"
            f"        self.assertEqual({self.name}({given}), {expected})\n"
        )

    def files(self, formula: str = "") -> dict[str, str]:
        code = self.code(formula or self.formula)
        return {f"{self.name}.py": code, f"test_{self.name}.py": self.test()}


DOZENS = Recipe("dozens", "Count eggs in dozens", "amount // 12", (36, 3))  # there from the start
CUPS = Recipe("millilitres", "Convert cups to millilitres", "amount * 240", (2, 480))
OVEN = Recipe("celsius", "Convert oven heat to Celsius", "(amount - 32) * 5 // 9", (392, 200))
YEAST = Recipe("dried_yeast", "Swap fresh yeast for dried", "amount // 3", (21, 7))
RECIPES = (CUPS, OVEN, YEAST)
PLAN = ".ralph/fix_plan.md"
