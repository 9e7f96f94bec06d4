package api

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"oam-apiserver/e2e/internal/expect"
)

func TestListIsOrderedAndVersioned(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		empty := c.list().expect(200)
		hasFields(t, empty, map[string]string{"apiVersion": c.apiVersion(), "kind": c.kind + "List", "items": "[]"})

		b, a := c.add("b"), c.add("a")
		list := c.list().expect(200)
		expect.Equal(t, "items", list.children("items"), []object{a, b})
		if empty.revision(t) >= b.revision(t) || list.revision(t) < a.revision(t) {
			t.Errorf("lists at %s and %s surround writes at %s and %s", empty.version(), list.version(), b.version(), a.version())
		}
	})
}

func TestPagesComeFromOneSnapshot(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			c.add(name)
		}
		first := c.list("limit=2").expect(200)
		expect.Equal(t, "first page", first.names(), []string{"a", "b"})
		expect.Equal(t, "remainingItemCount", first.text("metadata.remainingItemCount"), "3")

		c.delete("c").expect(200)
		c.add("cc")
		second := c.list("limit=2", continueAfter(first)).expect(200)
		expect.Equal(t, "second page", second.names(), []string{"c", "d"})
		last := c.list("limit=2", continueAfter(second)).expect(200)
		expect.Equal(t, "last page", last.names(), []string{"e"})
		hasFields(t, last, map[string]string{"metadata.continue": "", "metadata.resourceVersion": first.version()})

		c.list("limit=2", "continue=nonsense").refused(400, "BadRequest")
		c.list(continueAfter(first), "resourceVersion="+first.version()).refused(400, "BadRequest")
	})
}

func continueAfter(page object) string {
	return "continue=" + url.QueryEscape(page.text("metadata.continue"))
}

func TestPagingWithASelectorAcrossNamespaces(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		label := "run=" + c.namespace
		var want []string
		for _, place := range []collection{c, c.in(c.newNamespace())} {
			place.add("a", label)
			place.add("b")
			place.add("c", label)
			want = append(want, place.namespace+"/a", place.namespace+"/c")
		}

		var got []string
		for page := (object{}); ; {
			page = c.in("").list("limit=3", "labelSelector="+url.QueryEscape(label), continueAfter(page)).expect(200)
			expect.Equal(t, "remainingItemCount", page.text("metadata.remainingItemCount"), "")
			for _, item := range page.children("items") {
				got = append(got, item.text("metadata.namespace")+"/"+item.name())
			}
			if page.text("metadata.continue") == "" {
				break
			}
		}
		sameStrings(t, "objects over all pages", got, want...)
	})
}

func TestLabelSelectors(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("a", "tier=front", "size=1")
		c.add("b", "tier=back", "size=5")
		c.add("c")
		for selector, want := range map[string]string{
			"tier=front":           "a",
			"tier==back":           "b",
			"tier!=front":          "b c",
			"tier in (front,back)": "a b",
			"tier notin (back)":    "a c",
			"tier":                 "a b",
			"!tier":                "c",
			"size>2":               "b",
			"tier=front,size=5":    "",
		} {
			names := c.list("labelSelector=" + url.QueryEscape(selector)).expect(200).names()
			expect.Equal(t, selector, strings.Join(names, " "), want)
		}
		c.list("labelSelector="+url.QueryEscape("tier in (")).refused(400, "BadRequest")
	})
}

func TestFieldSelectors(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		c.add("a")
		c.add("b")
		selecting := func(c collection, selector string) response {
			return c.list("fieldSelector=" + url.QueryEscape(selector))
		}
		sameStrings(t, "by name", selecting(c, "metadata.name=a").expect(200).names(), "a")
		sameStrings(t, "by other name", selecting(c, "metadata.name!=a").expect(200).names(), "b")
		sameStrings(t, "by absent name", selecting(c, "metadata.name=z").expect(200).names())
		sameStrings(t, "by namespace", selecting(c.in(""), "metadata.namespace="+c.namespace).expect(200).names(), "a", "b")
		sameStrings(t, "by other namespace", selecting(c, "metadata.namespace=default").expect(200).names())
		selecting(c, "spec.workload.kind=Widget").refused(400, "BadRequest")
	})
}

func TestListAtAResourceVersion(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		old := c.add("a")
		c.merge("a", `{"metadata":{"labels":{"changed":"yes"}}}`).expect(200)
		latest := c.add("b")

		for _, exactly := range []string{"resourceVersionMatch=Exact", "limit=10"} {
			list := c.list("resourceVersion="+old.version(), exactly).expect(200)
			expect.Equal(t, "items with "+exactly, list.children("items"), []object{old})
			expect.Equal(t, "resourceVersion with "+exactly, list.version(), old.version())
		}
		for _, atLeast := range []string{"resourceVersionMatch=NotOlderThan", ""} {
			sameStrings(t, "items", c.list("resourceVersion="+latest.version(), atLeast).expect(200).names(), "a", "b")
		}
		sameStrings(t, "items at 0, which ignores limit", c.list("resourceVersion=0", "limit=1").expect(200).names(), "a", "b")
		expect.Equal(t, "object", c.get("b?resourceVersion="+latest.version()).expect(200), latest)
	})
}

func TestListFromTheFutureTimesOut(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		future := fmt.Sprintf("resourceVersion=%d", c.add("a").revision(t)+1_000_000_000)
		hasFields(t, c.list(future).refused(504, "Timeout"), map[string]string{
			"details.causes.0.reason": "ResourceVersionTooLarge", "details.retryAfterSeconds": "1",
		})
	})
}

func TestContradictoryListOptionsAreRefused(t *testing.T) {
	againstBoth(t, func(t *testing.T, c collection) {
		for _, query := range []string{
			"resourceVersionMatch=NotOlderThan",
			"resourceVersionMatch=Exact&resourceVersion=0",
			"resourceVersionMatch=Newest&resourceVersion=1",
			"resourceVersionMatch=NotOlderThan&resourceVersion=1&continue=token",
			"sendInitialEvents=true",
			"watch=true&timeoutSeconds=1&sendInitialEvents=true",
			"watch=true&timeoutSeconds=1&resourceVersionMatch=NotOlderThan&resourceVersion=1",
		} {
			c.list(query).refused(422, "Invalid")
		}
		c.list("limit=many").refused(400, "BadRequest")
	})
}
