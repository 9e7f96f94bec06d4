// Measures how the graph responds with 500 objects. The server's replies are made up here, so only the page is timed.
import { launchChromium } from "../support/chromium.js";
import { root } from "../support/cluster.js";

const pages = process.env.OAM_CONSOLE_PAGES ?? `${root}console/dist`;
const KINDS = ["Deployment", "Service", "ConfigMap", "Secret", "ServiceAccount"];
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));

function replies(instanceCount, objectsOfEach, health) {
  const object = (instance, index) => {
    const kind = KINDS[index % KINDS.length];
    const name = `part-${instance}-${index}`;
    const pods = kind === "Deployment" ? [{ name: `${name}-0`, status: "Ready", ready: true, restarts: 0 }] : [];
    return { apiVersion: "v1", kind, name, status: health, pods };
  };
  const instances = many(instanceCount, (instance) => ({
    name: `part-${instance}`,
    status: health,
    objects: many(objectsOfEach, (index) => object(instance, index)),
  }));
  const components = instances.map(({ name }, index) => ({
    componentName: name,
    dependencies: [`part-${index >> 1}`],
  }));
  return {
    session: { mode: "local", user: "bench", namespace: "bench", platformNamespaces: [], hasCluster: false },
    status: { ready: true, instances, otherObjects: [], notes: [] },
    shop: { kind: "ApplicationConfiguration", metadata: { name: "shop" }, spec: { components } },
  };
}

/** Returns the time from an event on the last element that matches to the next frame. */
function timeOf(page, selector, key) {
  return page
    .locator(selector)
    .last()
    .evaluate(async (element, key) => {
      const began = performance.now();
      const options = { bubbles: true, key };
      element.dispatchEvent(key ? new KeyboardEvent("keydown", options) : new MouseEvent("click", options));
      await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
      return `${Math.round(performance.now() - began)} ms`;
    }, key);
}

/** Returns the longest time between two frames until a node of this health is drawn. */
function longestFrameUntil(page, health) {
  return page.evaluate(async (health) => {
    const deadline = performance.now() + 30_000;
    let longest = 0;
    for (let isDrawn = false; !isDrawn; ) {
      const began = performance.now();
      if (began > deadline) throw new Error("The change was not drawn.");
      isDrawn = document.querySelector("[aria-level='2'] > title").textContent.endsWith(health);
      await new Promise(requestAnimationFrame);
      longest = Math.max(longest, performance.now() - began);
    }
    return `${Math.round(longest)} ms`;
  }, health);
}

async function measure(browser, instanceCount, objectsOfEach) {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
  let served = replies(instanceCount, objectsOfEach, "Ready");
  await page.route("**/*", (route) => {
    const { pathname } = new URL(route.request().url());
    const json = served[pathname.split("/").at(-1)];
    if (route.request().resourceType() === "fetch") return route.fulfill({ json: json ?? { items: [], metadata: {} } });
    return route.fulfill({ path: `${pages}${pathname}` });
  });
  const began = performance.now();
  await page.goto("http://localhost/index.html#/applications/bench/applicationconfiguration/shop");
  await page.getByRole("tree").waitFor();
  const figures = { opened: `${Math.round(performance.now() - began)} ms` };
  figures["nodes at first"] = await page.locator("[role=treeitem]").count();
  figures["expand all"] = await timeOf(page, 'button:text("Expand all")');
  figures.nodes = await page.locator("[role=treeitem]").count();
  figures.select = await timeOf(page, "[role=treeitem]");
  figures["arrow key"] = await timeOf(page, "[role=treeitem]", "ArrowUp");
  figures.zoom = await timeOf(page, "[role=treeitem]", "+");
  served = replies(instanceCount, objectsOfEach, "Unhealthy");
  figures["all change health"] = await longestFrameUntil(page, "Unhealthy");
  await page.close();
  return figures;
}

const browser = await launchChromium();
try {
  console.table({
    "10 instances of 5 objects": await measure(browser, 10, 5),
    "100 instances of 5 objects": await measure(browser, 100, 5),
    "1 instance of 500 objects": await measure(browser, 1, 500),
  });
} finally {
  await browser.close();
}
