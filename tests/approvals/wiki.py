"""Records behind typed tools, and the config that the tests of plans and previews share."""

from pydantic import BaseModel


def servers_of(project, **files):
    return {"mock": project.mock, "files": {"inline": "filesystem", "cwd": "data", "paths": ["data"], **files}}


class Page(BaseModel):
    id: int
    title: str
    body: str = ""
    parent: int | None = None


class Wiki:
    def __init__(self):
        self.pages = {1: Page(id=1, title="Home", body="one\ntwo\n")}
        self.reads = 0
        self.read_error = ""

    def get_page(self, id: int) -> Page:
        self.reads += 1
        if self.read_error:
            raise LookupError(self.read_error)
        if id not in self.pages:
            raise LookupError(f"Page {id} was not found.")
        return self.pages[id]

    def create_page(self, title: str, parent: int | None = None) -> Page:
        page = Page(id=max(self.pages) + 1, title=title, parent=parent)
        return self.pages.setdefault(page.id, page)

    def update_page(self, id: int, title: str | None = None, body: str | None = None, append: str = "") -> Page:
        page, self.read_error = self.pages[id], ""
        page.title, page.body = title or page.title, (page.body if body is None else body) + append
        return page

    def set_page(self, id: int, title: str) -> Page:
        self.pages[id] = Page(id=id, title=title.strip())
        return self.pages[id]

    def delete_page(self, id: int) -> Page:
        return self.pages.pop(id)

    def run_sql(self, sql: str) -> str:
        return sql
