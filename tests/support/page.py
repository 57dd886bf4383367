"""Finding things on the dashboard's page, as a reader would."""


def node(page, name):
    return page.get_by_role("option", name=name)


def press(page, name, within="#detail"):
    page.locator(within).get_by_role("button", name=name, exact=True).click()


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")


def is_at_end(page):
    """Waits until the open tab shows its last line, of more than fit."""
    pane = "document.getElementById('pane')"
    return page.wait_for_function(
        f"() => {pane}.scrollTop > 0 && {pane}.scrollHeight - {pane}.scrollTop - {pane}.clientHeight < 2"
    )
