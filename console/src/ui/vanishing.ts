import { useEffect, useEffectEvent, useState } from "react";

import { token } from "@/api/client";

import { toast } from "./Toasts";

const placeOfUser = () => `${token.get()} ${location.href}`;

/**
 * A dialog goes with its row or button when a live update takes that away, and this tells the user why.
 * `titleIfOpen` is called as the component goes, and gives nothing if the user has closed or sent the dialog.
 */
export function useVanishing(titleIfOpen: () => string | false | null) {
  const [place] = useState(placeOfUser);
  const tell = useEffectEvent(() => {
    const title = place === placeOfUser() && titleIfOpen();
    if (title) toast(`“${title}” was closed: what it was about has just been deleted or changed`, "bad");
  });
  useEffect(() => () => tell(), []);
}
