import pytest

from meshtui.catalog.likely_reads import seems_to_read
from meshtui.catalog.tool import Tool


def tool(name, description, *arguments):
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in arguments}}
    return Tool("shop", name, "shop", "any", {"name": name, "description": description, "inputSchema": schema})


@pytest.mark.parametrize(
    "facts",
    [
        ("list_orders", "Lists the orders of a customer.", "customer"),
        ("getCommit", "Get one commit."),
        ("shop-order-search", "Orders. Searches them by text.", "query"),
    ],
)
def test_a_name_and_a_description_that_agree_suggest_a_read(facts):
    assert seems_to_read(tool(*facts))


@pytest.mark.parametrize(
    "facts",
    [
        ("get_order", ""),
        ("get_order", "Orders a parcel."),
        ("order", "Gets an order."),
        ("get_or_create_cart", "Gets the cart."),
        ("search_replace", "Searches a file."),
        ("set_view", "Shows another page."),
        ("get_message", "Returns the next message and marks it as read."),
        ("get_job", "Gets a job. Deletes it from the queue."),
        ("read_query", "Reads rows.", "sql"),
        ("get_report", "Gets a report.", "outputPath"),
        ("fetch", "Fetches a page.", "url"),
        ("get_api_token", "Gets the token."),
        ("get_order", None),
        ("page_set_view", "Shows another page."),
    ],
    ids=str,
)
def test_any_sign_of_an_effect_and_a_name_alone_suggest_nothing(facts):
    assert not seems_to_read(tool(*facts))
