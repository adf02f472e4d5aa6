"""Each agent calls a tool, so that the ids which it makes up are sent back to the model."""

from trying import MODEL, tried, weather


@tried("LangChain", "chat", "langchain_openai")
def test_langchain(stream):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model=MODEL)
    return "".join(
        m.content for m in (model.stream("Hello") if stream else [model.invoke("Hello")])
    )


@tried("LangChain", "embeddings with tiktoken", "langchain_openai", "llama_index")
def test_langchain_embeddings():
    from langchain_openai import OpenAIEmbeddings

    return OpenAIEmbeddings().embed_query("Hello")


@tried("LangGraph", "an agent with a tool", "langgraph", "langchain_openai")
def test_langgraph(stream):
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    model = ChatOpenAI(model=MODEL).bind_tools([weather])
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([weather]))
    graph.add_edge(START, "model").add_edge("tools", "model")
    agent = graph.add_conditional_edges("model", tools_condition).compile()
    if stream:
        parts = agent.stream({"messages": ["Hello"]}, stream_mode="messages")
        return [message.content for message, _ in parts]
    return agent.invoke({"messages": ["Hello"]})["messages"][-1].content


@tried("LlamaIndex", "an agent with a tool", "llama_index.llms.openai")
async def test_llama_index(stream):
    from llama_index.core.agent.workflow import FunctionAgent
    from llama_index.llms.openai import OpenAI

    agent = FunctionAgent(tools=[weather], llm=OpenAI(model=MODEL), streaming=stream)
    return str(await agent.run("Hello"))


@tried("pydantic-ai", "an agent with a tool", "pydantic_ai")
async def test_pydantic_ai(stream):
    from pydantic_ai import Agent

    # The stand-in gives this model's tool calls no ids, so pydantic-ai invents them.
    agent = Agent("openai-chat:no-ids", tools=[weather])
    if not stream:
        return (await agent.run("Hello")).output
    async with agent.run_stream("Hello") as run:
        return await run.get_output()


@tried("openai-agents", "an agent with a tool", "agents")
async def test_agents(stream):
    from agents import Agent, Runner, flush_traces, function_tool

    agent = Agent(name="Forecaster", model=MODEL, tools=[function_tool(weather)])
    if not stream:
        result = await Runner.run(agent, "Hello")
        flush_traces()
        return result.final_output
    result = Runner.run_streamed(agent, "Hello")
    assert [event async for event in result.stream_events()]
    return result.final_output
