// What a visitor expects of any site, and Streamlit has no setting for.
if (!window.roofwatchListens) {
  window.roofwatchListens = true;
  const listen = (type, listener) => document.addEventListener(type, listener, true);

  // One click or key is one step for Back. On a change of page, Streamlit first pushes the old page's address
  // without its parameters, and later each default that the new page fills in.
  let isNewStep = false;
  const push = history.pushState.bind(history);
  history.pushState = (...entry) => {
    isNewStep ? push(...entry) : history.replaceState(...entry);
    isNewStep = false;
  };
  for (const type of ["pointerdown", "keydown", "click"]) listen(type, () => (isNewStep = true));

  // The second half of a double click would land on whatever the first has put under the pointer.
  listen("click", (event) => {
    if (event.detail > 1 && event.target.closest(".stButton, .stFormSubmitButton")) {
      event.stopPropagation();
      event.preventDefault();
    }
  });

  // A button beside a text to copy, as clipboard.py draws them. On plain http there is no navigator.clipboard.
  listen("click", (event) => {
    document.querySelector("button[data-outcome]")?.removeAttribute("data-outcome");
    const button = event.target.closest("button");
    const text = button?.closest("[class*=st-key-copying]")?.querySelector("[data-copy]");
    if (!text) return;
    const box = Object.assign(document.createElement("textarea"), { className: "copied-text", readOnly: true });
    box.value = decodeURIComponent(text.dataset.copy);
    text.closest("[class*=st-key-copying]").append(box);
    box.select();
    button.dataset.outcome = document.execCommand("copy") ? "Copied" : "Your browser refused";
    button.focus();
    box.remove();
  });

  // A list that takes new entries drops what was typed unless Enter follows. Leaving it counts as Enter.
  let typedIn = null;
  const keepTyped = () => {
    const box = typedIn;
    typedIn = null;
    if (box?.value && box === document.activeElement) {
      box.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true, cancelable: true }));
    }
  };
  listen("input", (event) => (typedIn = event.target.closest("[class*=st-key-typed] [role=combobox]")));
  listen("keydown", (event) => {
    if (event.key === "Tab") keepTyped();
    else if (event.key === "Enter" || event.key === "Escape") typedIn = null;
  });
  listen("pointerdown", (event) => {
    if (event.target.closest("[data-testid=stSelectboxVirtualDropdown]")) typedIn = null;
    else if (!typedIn?.closest(".stSelectbox")?.contains(event.target)) keepTyped();
  });
}
