"""A store with recall over it, and a stand-in for a sentence model that needs no download."""

import zlib

from skillmem.memory import GLOBAL, Content, Origin, Provenance, State
from skillmem.recall import index, models
from skillmem.recall.engine import Recaller
from skillmem.recall.queries import Prompt
from skillmem.recall.terms import query_terms
from skillmem.store import Store


class Shelf:
    """Memories go straight into the tables: the write path has tests of its own."""

    def __init__(self, home):
        self.home = home
        self.store = Store.open(home, create=True)
        self.store.db.pragma("synchronous", "off")
        self.recaller = Recaller(self.store, home, semantic=False)

    def close(self):
        self.recaller.close()
        self.store.close()

    def use(self, loaded):
        self.recaller.close()
        self.recaller = Recaller(self.store, self.home, True, loaded)

    def add(self, slug, title, body="", source="", **fields):
        content, provenance = Content(slug=slug, title=title, body=body, **fields), Provenance(Origin.AGENT, "", source)
        with self.store.transaction():
            if old := self.store.memories.find(content.scope, slug):
                memory = self.store.memories.replace(old, content, provenance, "test")
            else:
                memory = self.store.memories.insert(content, provenance)
            index.update(self.store, memory)
            self.store.journal.append("written", digest=memory.digest)
        return memory

    def retire(self, memory):
        with self.store.transaction():
            index.update(self.store, self.store.memories.set_state(memory, State.RETIRED))

    def search(self, query, scopes=None, limit=5, **options):
        return [hit.memory.slug for hit in self.recaller.search(query, scopes, limit=limit, **options)]

    def given(self, cue, scopes=(GLOBAL, "shop")):
        cue = Prompt(cue) if isinstance(cue, str) else cue
        return [hit.memory.slug for hit in self.recaller.relevant(cue, scopes)]


class Thesaurus(models.Models):
    """Texts are as near as the share of words they have in common, and it knows a few synonyms."""

    def __init__(self, home, version="1"):
        super().__init__(home)
        self.version, self.encoded = version, []

    def usable(self):
        key = f"{models.ENGLISH.name}@{self.version}"
        return [models.Installed(models.ENGLISH._replace(floor=0), self.home.data, self.home.data, key)]

    def load(self, installed):
        return self

    def encode(self, text):
        import numpy as np

        self.encoded.append(text)
        same = {"automobil": "car", "mend": "repair", "tyre": "wheel"}
        seeds = [zlib.crc32(same.get(term, term).encode()) for term in query_terms(text) or ["nothing"]]
        vector = sum(np.random.default_rng(seed).standard_normal(models.DIMENSIONS, np.float32) for seed in seeds)
        return vector / np.linalg.norm(vector)
