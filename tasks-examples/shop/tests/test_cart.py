from unittest import TestCase

from cart import total


class Total(TestCase):
    def test_cents_are_dropped(self):
        self.assertEqual(total([1.25, 2.5]), 3)
