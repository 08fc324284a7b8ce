"""An API on a real framework, for the OpenAPI tests."""

import threading
import time
from contextlib import contextmanager
from typing import Annotated

import uvicorn
from fastapi import Cookie, FastAPI, File, Form, Header, HTTPException, Query, Request, Response, UploadFile
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Json

app = FastAPI(generate_unique_id_function=lambda route: route.name)
seen = []


class Item(BaseModel):
    name: str
    price: float | None = None
    parts: list["Item"] = []


@app.middleware("http")
async def record(request, call_next):
    seen.append(request)
    return await call_next(request)


@app.get("/items")
def list_items(request: Request, response: Response, page: int = 1, state: str = "all") -> list[Item]:
    if page < 3:
        response.headers["Link"] = f'<{request.url.include_query_params(page=page + 1)}>; rel="next"'
    return [Item(name=f"{state} {page}")]


@app.post("/items", status_code=201)
def create_item(item: Item, response: Response) -> Item:
    response.headers["Location"] = "/items/1"
    return item


@app.get("/items/{id}/keys")
def get_keys(id: str):
    return "secret"


@app.get("/items/{id:path}")
def get_item(
    id: str,
    tags: Annotated[list[str] | None, Query()] = None,
    start: Annotated[str | None, Query(alias="from")] = None,
    exact: bool | None = None,
    x_trace: Annotated[str | None, Header()] = None,
    x_key: Annotated[str | None, Header()] = None,
    theme: Annotated[str | None, Cookie()] = None,
):
    if id == "missing":
        raise HTTPException(404, "no such item")
    return {"id": id, "tags": tags, "from": start, "exact": exact, "trace": x_trace, "key": x_key, "theme": theme}


@app.delete("/items/{id}", status_code=204)
def delete_item(id: int) -> None:
    pass


@app.head("/health")
def health() -> None:
    pass


@app.post("/search")
def search(words: Annotated[str, Form()], sizes: Annotated[list[int], Form()]):
    return [words, sizes]


@app.post("/photos")
async def upload(photos: list[UploadFile], caption: Annotated[str, Form()]):
    return [caption, *[[photo.filename, (await photo.read()).hex()] for photo in photos]]


@app.post("/documents")
async def file_document(
    scan: Annotated[bytes, File()], details: Annotated[Json[Item], Form()], cover: UploadFile | None = None
):
    return [scan.hex(), details.name, cover and cover.content_type]


@app.get("/photo")
def download():
    disposition = {"Content-Disposition": 'attachment; filename="../../cat.png"'}
    return Response(b"\x89PNG\xff", media_type="image/png", headers=disposition)


@app.get("/moved")
def moved(to: str):
    return RedirectResponse(to)


@app.post("/behind-proxy")
def behind_proxy():
    return Response(status_code=504)


@app.api_route("/echo/{rest:path}", methods=["GET", "POST"], include_in_schema=False)
async def echo(request: Request):
    return {
        "target": f"{request.scope['raw_path'].decode()}?{request.scope['query_string'].decode()}".rstrip("?"),
        "type": request.headers.get("content-type"),
        "body": (await request.body()).decode(),
    }


@contextmanager
def running():
    server = uvicorn.Server(uvicorn.Config(app, host="127.0.0.1", port=0, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.01)
    try:
        yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
