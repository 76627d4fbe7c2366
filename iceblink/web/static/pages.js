// The pages work without this. It spares a click on forms, and steps through maps in place.
for (const menu of document.querySelectorAll("select")) {
  menu.addEventListener("change", () => menu.form.requestSubmit());
}

const slider = document.querySelector(".stepper input");

function showStep() {
  for (const figure of document.querySelectorAll("figure[data-stepped]")) {
    const step = figure.querySelectorAll("span")[slider.value].dataset;
    const image = figure.querySelector("img");
    const [picture, numbers] = figure.querySelectorAll("a");
    image.alt = step.text;
    figure.querySelector("figcaption").hidden = !step.picture;
    if (step.picture) {
      image.src = picture.href = step.picture;
      numbers.href = step.numbers;
    } else {
      image.removeAttribute("src");
    }
  }
}

if (slider) {
  // A drag passes many steps, and each would have the server draw a map.
  let pause;
  slider.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(showStep, 120);
  });
  for (const button of document.querySelectorAll(".stepper button")) {
    button.addEventListener("click", () => {
      slider.stepUp(Number(button.dataset.step));
      showStep();
    });
  }
  showStep();
}
