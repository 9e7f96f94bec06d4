package api

import (
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestTables(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		a := c.add("a")
		c.add("b")
		tables := c.accepting(acceptAs("Table"), jsonType)

		page := tables.list("limit=1").expect(200)
		hasFields(t, page, map[string]string{
			"apiVersion": "meta.k8s.io/v1", "kind": "Table",
			"columnDefinitions.0.name": "Name", "columnDefinitions.0.format": "name",
			"rows.0.cells.0": "a", "rows.1": "",
			"rows.0.object.kind": "PartialObjectMetadata", "rows.0.object.metadata.uid": a.text("metadata.uid"),
		})
		expect.Equal(t, "cells per row", len(page.children("rows.0.cells")), len(page.children("columnDefinitions")))
		sameStrings(t, "next page", tables.list(continueAfter(page)).expect(200).each("rows", "cells.0"), "b")

		hasFields(t, tables.get("a").expect(200), map[string]string{
			"kind": "Table", "rows.0.cells.0": "a", "metadata.resourceVersion": a.version(),
		})
		expect.Equal(t, "embedded object", tables.list("includeObject=Object").expect(200).child("rows.0.object"), a)
		expect.Equal(t, "embedded object", tables.list("includeObject=None").expect(200).text("rows.0.object"), "")
		tables.get("missing").refused(404, "NotFound")
	})
}

func TestTableWatchSendsColumnsOnce(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		changes := c.accepting(acceptAs("Table")).watchFromNow()
		c.add("a")
		c.add("b")
		hasFields(t, changes.next().object, map[string]string{"kind": "Table", "rows.0.cells.0": "a", "columnDefinitions.0.name": "Name"})
		hasFields(t, changes.next().object, map[string]string{"kind": "Table", "rows.0.cells.0": "b", "columnDefinitions.0.name": ""})
	})
}

func TestMetadataOnlyReplies(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		single, lists := c.accepting(acceptAs("PartialObjectMetadata")), c.accepting(acceptAs("PartialObjectMetadataList"))
		changes := single.watch("resourceVersion=" + lists.list().expect(200).version())
		stored := c.add("web", "tier=front")
		want := object{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": stored.at("metadata")}

		expect.Equal(t, "object", single.get("web").expect(200), want)
		expect.Equal(t, "event", changes.expect("ADDED web"), want)
		expect.Equal(t, "reply to a patch", single.merge("web", `{}`).expect(200), want)
		list := lists.list().expect(200)
		hasFields(t, list, map[string]string{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList"})
		expect.Equal(t, "items", list.children("items"), []object{want})
	})
}

func TestAcceptIsWalkedInOrder(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("web")
		for accept, kind := range map[string]string{
			"*/*":                                               c.kind,
			"text/csv, " + jsonType:                             c.kind,
			acceptAs("Unknown") + "," + jsonType:                c.kind,
			jsonType + "," + acceptAs("Table"):                  c.kind,
			"text/csv," + acceptAs("Table"):                     "Table",
			"application/json;as=Table;g=meta.k8s.io;v=v1beta1": "Table",
		} {
			expect.Equal(t, "kind for "+accept, c.accepting(accept).get("web").expect(200).text("kind"), kind)
		}
		c.accepting("text/csv").get("web").refused(406, "NotAcceptable")
	})
}
