import { QueryClientProvider } from "@tanstack/react-query";
import { createRoot } from "react-dom/client";
import { queryClient } from "./api/queries";
import { takeTokenFromLink } from "./api/token";
import { Shell } from "./shell/Shell";
import "./ui/theme.css";
import "./ui/elements.css";

takeTokenFromLink();
const root = document.getElementById("root");
if (root) {
  createRoot(root).render(
    <QueryClientProvider client={queryClient}>
      <Shell />
    </QueryClientProvider>,
  );
}
