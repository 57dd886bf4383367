# A stand-in for a coding agent, so that the tutorial needs no key. It follows this script, and is no model.
prompt=$(cat)

write_test() { # module, function, call, expected
  cat >"tests/test_$1.py" <<END
from unittest import TestCase

from $1 import $2


class Test(TestCase):
    def test_$2(self):
        self.assertEqual($2($3), $4)
END
}

write_receipt() { # what follows the total
  cat >receipt.py <<END
from cart import total
from discount import discounted


def receipt(prices, percent):
    return f"Total: {discounted(total(prices), percent):.2f} EUR$1"
END
  write_test receipt receipt "[4, 6], 10" "\"Total: 9.00 EUR$1\""
  echo "The receipt gives the total in euros$1"
}

case $TRI_ROLE:$TRI_TASK:$prompt in
reviewer:*) echo '{"findings": []}' ;;
*:cents:*)
  printf 'def total(prices):\n    return round(sum(prices), 2)\n' >cart.py
  write_test cart total "[1.25, 2.5]" 3.75
  echo "Totals are rounded to the cent. The test that expected whole numbers is replaced."
  ;;
*:discount:*)
  printf 'def discounted(price, percent):\n    return price * (100 - percent) / 100\n' >discount.py
  write_test discount discounted "10, 10" 9
  echo "Added discounted(), which does no rounding."
  ;;
*:receipt:*"thank the customer"*) write_receipt ". Thank you!" ;;
*:receipt:*euros*) write_receipt "" ;;
*:receipt:*) echo "TRI: gave_up nothing says which currency the shop uses" ;;
esac
