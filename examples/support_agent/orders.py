"""The agent's one tool, and the order book behind it."""

from langsmith import traceable

ORDERS = {
    "1042": "Order 1042 has shipped and will arrive on Friday.",
    "2077": "Order 2077 was cancelled and refunded.",
}

TOOL = {
    "type": "function",
    "function": {
        "name": "look_up_order",
        "description": "Get the status of an order.",
        "parameters": {
            "type": "object",
            "properties": {"order_id": {"type": "string", "description": "The order's number"}},
            "required": ["order_id"],
        },
    },
}


@traceable(run_type="tool")
def look_up_order(order_id: str) -> str:
    return ORDERS.get(order_id, f"There is no order {order_id}.")
