"""What is known about words before any store is seen."""

STOP_WORDS = frozenset(
    """
    a about again also am an and any anything are as at be because been being but by ca can cannot could did do does
    doing for from had has have having he her here hers him his how i if in into is it its itself just let lets may me
    might mine must my myself no nor not of oh ok okay on onto or our ours please really shall she should so some
    something somehow still such than thank thanks that the their theirs them then there these they this those though
    to too us very was we well were what whats when where whether which while who whom whose why will with wo would yeah
    yep yes yet you your yours
    а без бы был была были было быть в вам вас ваш во вот вы да давай для до его ее её если есть еще ещё же за зачем
    здесь и из или им их к как какая какие каким какой ко когда кто ли либо меня мне мной мои мой моя моё моём можно
    мы на надо нам нас наш не него нее нет ни них но ну нужно о об ок он она они оно от по пожалуйста почему при про с
    со спасибо так такое там тебе тебя то тоже тот тут ты у уже чем что чтоб чтобы эта эти этим это этого этой этом
    этот эту я
    """.split()  # noqa: SIM905
)
